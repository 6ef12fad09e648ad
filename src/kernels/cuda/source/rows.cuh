// Groups ids by row, and sums a row's gradient. An entry has its row above its id's number, so sorting
// the entries leaves each row's uses in the order of the batch. Padding is NO_ENTRY, which sorts last.

constexpr u64 NO_ENTRY = ~0ull;
constexpr u32 PER_THREAD = TILE / THREADS;

#define EACH_TILE(first, count) for (u64 first = (u64)blockIdx.x * TILE; first < (count); first += (u64)gridDim.x * TILE)

template <int N> INLINE u64 entry_of(Guard guard, const Ids (&lookups)[N], u64 number, u64 height, u32 shift) {
    u64 first = 0;
#pragma unroll
    for (int lookup = 0; lookup < N; lookup++) {
        if (number - first < lookups[lookup].count) {
            const i64 row = lookups[lookup].row(guard, number - first, height, first);
            return row < 0 ? NO_ENTRY : (u64)row << shift | number;
        }
        first += lookups[lookup].count;
    }
    return NO_ENTRY;
}

// A bitonic sort of each tile, in shared memory.
template <int N> INLINE void sort_tiles(Guard guard, const Ids (&lookups)[N], u64 count, u64 height, u32 shift, u64* to) {
    __shared__ u64 tile[TILE];
    EACH_TILE(first, count) {
        const u32 length = least<u64>(TILE, count - first);
        u32 padded = 1;
        while (padded < length) padded *= 2;
        for (u32 i = threadIdx.x; i < padded; i += THREADS) tile[i] = entry_of(guard, lookups, first + i, height, shift);
        for (u32 run = 2; run <= padded; run *= 2) {
            for (u32 gap = run / 2; gap > 0; gap /= 2) {
                __syncthreads();
                for (u32 pair = threadIdx.x; pair < padded / 2; pair += THREADS) {
                    const u32 low = 2 * pair - (pair & (gap - 1));
                    const u64 a = tile[low], b = tile[low + gap];
                    if ((a > b) == ((low & run) == 0)) tile[low] = b, tile[low + gap] = a;
                }
            }
        }
        __syncthreads();
        for (u32 i = threadIdx.x; i < length; i += THREADS) to[first + i] = tile[i];
        __syncthreads();
    }
}

// Merges WAYS sorted runs at a time. An entry's new place is the number of entries before it in them all.
INLINE void merge_runs(const u64* from, u64 count, u64 run, u64* to) {
    EACH(i, count) {
        const u64 entry = from[i], own = i / run * run, first = i / (run * WAYS) * (run * WAYS);
        u64 place = first + i - own;
        for (u64 other = first; other < least(count, first + run * WAYS); other += run) {
            if (other == own) continue;
            place += partition(least(run, count - other), [&](u64 at) {
                return other < own ? from[other + at] <= entry : from[other + at] < entry;
            });
        }
        to[place] = entry;
    }
}

struct Sorted {
    const u64* entries;
    u64 count;
    u32 shift;

    INLINE bool has(u64 i) const { return i < count && entries[i] != NO_ENTRY; }
    INLINE bool starts_row(u64 i) const { return has(i) && (i == 0 || entries[i] >> shift != entries[i - 1] >> shift); }

    // Among the entries that one thread takes.
    INLINE u32 rows_from(u64 own) const {
        u32 rows = 0;
        for (u32 i = 0; i < PER_THREAD; i++) rows += starts_row(own + i);
        return rows;
    }
};

INLINE void count_rows(Sorted sorted, u32* rows_in_tile) {
    EACH_TILE(first, sorted.count) {
        const u32 rows = Team<THREADS, 1>::sum(sorted.rows_from(first + threadIdx.x * PER_THREAD));
        if (threadIdx.x == 0) rows_in_tile[first / TILE] = rows;
    }
}

// Lists the distinct rows and where each one's entries start. `distinct` is zero until then.
INLINE void list_rows(Sorted sorted, const u32* rows_in_tile, i64* rows, u32* starts, u64* distinct) {
    EACH_TILE(first, sorted.count) {
        const u64 own = first + threadIdx.x * PER_THREAD;
        u32 index = 0;
        for (u64 tile = threadIdx.x; tile < first / TILE; tile += THREADS) index += rows_in_tile[tile];
        if (first > 0) index = Team<THREADS, 1>::sum(index);
        index += sum_before(sorted.rows_from(own));
        for (u64 i = own; i < own + PER_THREAD; i++) {
            if (sorted.starts_row(i)) rows[index] = sorted.entries[i] >> sorted.shift, starts[index++] = i;
            if (sorted.has(i) && !sorted.has(i + 1)) starts[index] = i + 1, *distinct = index;
        }
    }
}

// The gradient of one lookup's result. `bag_of` and `weights` may be null.
template <class T> struct Upstream {
    u64 ids, bag_length;
    const T* gradient;
    u64 pitch;
    const i64* bag_of;
    const T* weights;
};

// A range of entries.
struct Uses {
    u32 start, end;
};

template <class T, int N> struct Gradient {
    const i64* rows;
    u64 distinct;
    const u64* entries;
    const u32* starts;
    u32 shift;
    Upstream<T> lookups[N];

    INLINE Uses listed(u64 index) const { return index < distinct ? Uses{starts[index], starts[index + 1]} : Uses{0, 0}; }

    INLINE Uses of_row(u64 row) const {
        const u64 index = partition(distinct, [&](u64 at) { return (u64)rows[at] < row; });
        return index < distinct && (u64)rows[index] == row ? listed(index) : Uses{0, 0};
    }

    INLINE T term(u32 number, u64 column) const {
#pragma unroll
        for (int index = 0; index < N; index++) {
            const Upstream<T>& lookup = lookups[index];
            if (index == N - 1 || number < lookup.ids) {
                const u64 bag = lookup.bag_of ? lookup.bag_of[number] : number / (u32)at_least_one(lookup.bag_length);
                return lookup.gradient[bag * lookup.pitch + column] * (lookup.weights ? lookup.weights[number] : 1);
            }
            number -= lookup.ids;
        }
        return 0;
    }

    // The loads of a popular row can overlap, though its sum is in order.
    INLINE T sum(Uses uses, u64 column) const {
        T sum = 0;
#pragma unroll 8
        for (u32 use = uses.start; use < uses.end; use++) sum += term(entries[use] & ((1ull << shift) - 1), column);
        return sum;
    }
};
