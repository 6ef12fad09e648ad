// Attention, with a thread for each query or key of each head. Scores are computed wherever they are needed.

// [batch, length, heads * WIDTH], with any strides.
template <class T, u64 WIDTH> struct Headed {
    T* elements;
    u64 strides[3];

    INLINE T& operator()(u64 example, u64 head, u64 position, u64 column) const {
        return elements[example * strides[0] + position * strides[1] + (head * WIDTH + column) * strides[2]];
    }
};

// What the gradients need to know of one query's softmax.
template <class T> struct Softmax {
    T max, sum, mean_gradient;
};

struct Positions {
    u64 start, end;
};

template <class T, u64 WIDTH, u64 MIXED> struct Attention {
    u64 batch, heads, queries, keys;
    bool causal;
    // Either may be null.
    const T *present, *positions;
    Headed<T, WIDTH> query, key;
    // The result, or its gradient.
    Headed<T, MIXED> value, mixed;

    // The positions, of `all`, that are in the same sequence as this one.
    INLINE Positions sequence(u64 example, u64 own, u64 all) const {
        if (!positions) return {0, all};
        Positions found = {own, own + 1};
        while (found.start > 0 && positions[example * keys + found.start] != 0) found.start--;
        while (found.end < all && positions[example * keys + found.end] != 0) found.end++;
        return found;
    }

    INLINE bool is_present(u64 example, u64 k) const { return !present || present[example * keys + k] != 0; }
    static INLINE T scale() { return 1 / sqrt((T)at_least_one(WIDTH)); }

    template <u64 N> static INLINE T dot(const Headed<T, N>& a, const Headed<T, N>& b, u64 example, u64 head, u64 q, u64 k) {
        T sum = 0;
        for (u64 column = 0; column < N; column++) sum = fma(a(example, head, q, column), b(example, head, k, column), sum);
        return sum;
    }

    INLINE T score(u64 example, u64 head, u64 q, u64 k) const { return dot(query, key, example, head, q, k) * scale(); }

    template <class F> INLINE void each_key(u64 example, u64 q, F visit) const {
        const Positions own = sequence(example, q, keys);
        for (u64 k = own.start; k < (causal ? q + 1 : own.end); k++)
            if (is_present(example, k)) visit(k);
    }

    // Calls `add` with each key, its unscaled weight, and the factor on the sums so far.
    template <class F> INLINE Softmax<T> softmax(u64 example, u64 head, u64 q, F add) const {
        Softmax<T> found = {(T)-infinity(), 0, 0};
        each_key(example, q, [&](u64 k) {
            const T own = score(example, head, q, k), max = own > found.max ? own : found.max;
            const T weight = exp(own - max), kept = exp(found.max - max);
            found.max = max;
            found.sum = found.sum * kept + weight;
            add(k, weight, kept);
        });
        if (found.sum == 0) found.sum = 1;
        return found;
    }

    INLINE void to_mixed() const {
        EACH(i, batch * heads * queries) {
            const u64 q = i % at_least_one(queries), head = i / at_least_one(queries) % heads, example = i / at_least_one(queries) / heads;
            T sums[MIXED + 1] = {};
            const Softmax<T> all = softmax(example, head, q, [&](u64 k, T weight, T kept) {
                for (u64 column = 0; column < MIXED; column++) sums[column] = sums[column] * kept + weight * value(example, head, k, column);
            });
            for (u64 column = 0; column < MIXED; column++) mixed(example, head, q, column) = sums[column] / all.sum;
        }
    }

    // A weight, and the gradient of the product that it came from.
    INLINE void through_softmax(const Softmax<T>& all, u64 example, u64 head, u64 q, u64 k, T& weight, T& gradient) const {
        weight = exp(score(example, head, q, k) - all.max) / all.sum;
        gradient = (dot(mixed, value, example, head, q, k) - all.mean_gradient) * weight * scale();
    }

    INLINE void to_queries(Headed<T, WIDTH> to_query, T* softmaxes) const {
        EACH(i, batch * heads * queries) {
            const u64 q = i % at_least_one(queries), head = i / at_least_one(queries) % heads, example = i / at_least_one(queries) / heads;
            T total = 0, sums[WIDTH + 1] = {};
            Softmax<T> all = softmax(example, head, q, [&](u64 k, T weight, T kept) {
                total = total * kept + weight * dot(mixed, value, example, head, q, k);
            });
            all.mean_gradient = total / all.sum;
            ((Softmax<T>*)softmaxes)[i] = all;
            each_key(example, q, [&](u64 k) {
                T weight, gradient;
                through_softmax(all, example, head, q, k, weight, gradient);
                for (u64 column = 0; column < WIDTH; column++) sums[column] += gradient * key(example, head, k, column);
            });
            for (u64 column = 0; column < WIDTH; column++) to_query(example, head, q, column) = sums[column];
        }
    }

    INLINE void to_keys_and_values(Headed<T, WIDTH> to_key, Headed<T, MIXED> to_value, const T* softmaxes) const {
        EACH(i, batch * heads * keys) {
            const u64 k = i % at_least_one(keys), item = i / at_least_one(keys), head = item % heads, example = item / heads;
            T key_sums[WIDTH + 1] = {}, value_sums[MIXED + 1] = {};
            const Positions own = sequence(example, k, queries);
            for (u64 q = causal ? k : own.start; q < own.end && is_present(example, k); q++) {
                T weight, gradient;
                through_softmax(((const Softmax<T>*)softmaxes)[item * queries + q], example, head, q, k, weight, gradient);
                for (u64 column = 0; column < WIDTH; column++) key_sums[column] += gradient * query(example, head, q, column);
                for (u64 column = 0; column < MIXED; column++) value_sums[column] += weight * mixed(example, head, q, column);
            }
            for (u64 column = 0; column < WIDTH; column++) to_key(example, head, k, column) = key_sums[column];
            for (u64 column = 0; column < MIXED; column++) to_value(example, head, k, column) = value_sums[column];
        }
    }
};
