// The element types, their casts, and random draws. Each mirrors the rule of the CPU's.

template <class T> INLINE bool is_finite(T x) { return x - x == 0; }
INLINE double power_of_two(int exponent) { return __longlong_as_double((i64)(exponent + 1023) << 52); }
INLINE double infinity() { return power_of_two(1024); }

// `f16` has 10 bits of fraction, and `bf16` has 7.
template <int FRACTION> struct Half {
    static constexpr int BIAS = (1 << (14 - FRACTION)) - 1, INFINITE = (2 * BIAS + 1) << FRACTION;
    u16 bits;

    INLINE operator float() const {
        if (FRACTION == 7) return __uint_as_float((u32)bits << 16);
        const u32 size = bits & 0x7fff, sign = (u32)(bits & 0x8000) << 16;
        if (size < 1 << FRACTION) return __uint_as_float(sign | __float_as_uint(size * 0x1p-24f));
        return __uint_as_float(sign | ((size << 13) + ((size >= INFINITE ? 255 - 31 : 127 - BIAS) << 23)));
    }

    static INLINE Half nearest(double x) {
        const u64 wide = __double_as_longlong(x);
        const int sign = wide >> 48 & 0x8000, own = (int)(wide >> 52 & 0x7ff) - 1023;
        if (own > BIAS) return {(u16)(x != x ? 0x7fff : sign | INFINITE)};
        // Rounding up carries into the exponent, and at the top to infinity.
        const int exponent = own < 1 - BIAS ? 1 - BIAS : own;
        const int steps = (int)rint(fabs(x) * power_of_two(FRACTION - exponent));
        return {(u16)(sign | (((exponent + BIAS - 1) << FRACTION) + steps))};
    }

    // One of the two neighbours of `x`, such that the mean over `uniform` is `x`.
    static INLINE Half at_random(float x, float uniform) {
        const float own = __uint_as_float(__float_as_uint(x) & 0x7f800000) / (1 << FRACTION);
        const float smallest = FRACTION == 7 ? 0x1p-126f : 0x1p-24f, spacing = own > smallest ? own : smallest;
        const float steps = x / spacing, whole = floor(steps);
        return nearest((whole + (uniform < steps - whole)) * spacing);
    }
};

template <class T> struct Complex {
    T re, im;
};

// A cast goes through one of these, which hold any element exactly.
typedef Complex<double> Wide;
template <class T> INLINE i64 widen(T x) { return x; }
INLINE Wide widen(float x) { return {x, 0}; }
INLINE Wide widen(double x) { return {x, 0}; }
template <int FRACTION> INLINE Wide widen(Half<FRACTION> x) { return {(float)x, 0}; }
template <class T> INLINE Wide widen(Complex<T> x) { return {x.re, x.im}; }

// Integers saturate.
template <class T> struct Narrow {
    static constexpr bool SIGNED = (T)-1 < 0;
    static constexpr i64 HIGH = ~0ull >> (64 - 8 * sizeof(T) + SIGNED), LOW = SIGNED ? -HIGH - 1 : 0;

    static INLINE T from(i64 n) { return n < LOW ? LOW : n > HIGH ? HIGH : n; }
    static INLINE T from(Wide x) { return x.re != x.re ? 0 : x.re <= LOW ? LOW : x.re >= (double)HIGH ? HIGH : (i64)x.re; }
};

template <> struct Narrow<bool> {
    static INLINE bool from(i64 n) { return n != 0; }
    static INLINE bool from(Wide x) { return x.re != 0 || x.im != 0; }
};

template <class T> struct NarrowReal {
    static INLINE T from(i64 n) { return (T)n; }
    static INLINE T from(Wide x) { return (T)x.re; }
};
template <> struct Narrow<float> : NarrowReal<float> {};
template <> struct Narrow<double> : NarrowReal<double> {};

template <class T> struct Narrow<Complex<T>> {
    static INLINE Complex<T> from(i64 n) { return {(T)n, 0}; }
    static INLINE Complex<T> from(Wide x) { return {(T)x.re, (T)x.im}; }
};

template <int FRACTION> struct Narrow<Half<FRACTION>> {
    // Low bits that a double would round away become one odd bit, so that the result rounds once.
    static INLINE Half<FRACTION> from(i64 n) {
        const bool is_exact = (n > -(1ll << 53) && n < 1ll << 53) || (n & 0x7ff) == 0;
        return Half<FRACTION>::nearest((double)(is_exact ? n : (n & ~0x7ffll) | 0x800));
    }
    static INLINE Half<FRACTION> from(Wide x) { return Half<FRACTION>::nearest(x.re); }
};

template <class To, class From> INLINE To cast(From x) { return Narrow<To>::from(widen(x)); }

INLINE u64 mix(u64 bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

struct Draws {
    static constexpr u64 INCREMENT = 0x9e3779b97f4a7c15;
    u64 state;

    static INLINE Draws of(u64 seed) { return {mix(seed)}; }
    static INLINE float unit(u64 bits) { return (u32)bits * 0x1p-24f; }
    INLINE u64 bits(u64 index) const { return mix(state + index * INCREMENT); }
    INLINE Draws keyed(u64 key) const { return {mix(bits(key) ^ INCREMENT)}; }
    INLINE float uniform(u64 index) const { return unit(bits(index) >> 40); }

    INLINE float normal(u64 index) const {
        const u64 pair = bits(index / 2);
        const float angle = 6.2831855f * unit(pair & 0xffffff);
        return sqrt(-2 * log(1 - unit(pair >> 40))) * (index % 2 ? sin(angle) : cos(angle));
    }
};
