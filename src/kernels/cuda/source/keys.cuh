// The index and the sightings of a keyed table, laid out as the CPU's are.

INLINE u64 scaled(u64 hash, u64 count) { return (hash >> 32) * least(count, (u64)0xffffffff) >> 32; }

struct Bucket {
    // A byte for each of its cells, which is zero if the cell is empty.
    u64 tags;
    u32 slots[6];

    INLINE u8 tag(int cell) const { return tags >> 8 * cell; }
};

struct KeyIndex {
    i64* words;
    u64 length;

    INLINE u64 capacity() const { return (length - 24) / 2; }
    INLINE i64& taken() const { return words[1]; }
    INLINE i64* keys() const { return words + 2; }
    INLINE u64 first_bucket() const { return (capacity() + 9) / 8 * 8; }
    INLINE u64 buckets() const { return (length - first_bucket()) / 4; }
    INLINE Bucket& bucket(u64 at) const { return ((Bucket*)(words + first_bucket()))[at]; }
    INLINE u64 home(i64 key) const { return scaled(mix(key), buckets()); }
    INLINE u64 tag(i64 key) const { return (u8)mix(key) ? (u8)mix(key) : 1; }
    INLINE u64 next(u64 at) const { return at + 1 == buckets() ? 0 : at + 1; }

    INLINE i64 slot(i64 key) const {
        for (u64 at = home(key);; at = next(at)) {
            for (int cell = 0; cell < 6; cell++) {
                if (bucket(at).tag(cell) == 0) return -1;
                if (bucket(at).tag(cell) == tag(key) && keys()[bucket(at).slots[cell]] == key) return bucket(at).slots[cell];
            }
        }
    }

    // Threads that insert at once have different keys, none of which is there yet.
    INLINE void insert(i64 key, u64 slot) const {
        keys()[slot] = key;
        for (u64 at = home(key);; at = next(at)) {
            // A swap that fails shows which cells are taken.
            u64 seen = 0;
            for (int cell = 0; cell < 6;) {
                const u64 found = atomicCAS(&bucket(at).tags, seen, seen | tag(key) << 8 * cell);
                if (found == seen) {
                    bucket(at).slots[cell] = slot;
                    return;
                }
                for (seen = found; seen >> 8 * cell != 0;) cell++;
            }
        }
    }
};

// With no counters, every key is admitted.
struct Sightings {
    u8* counters;
    u64 length;

    INLINE u64 line(i64 key) const { return scaled(mix(~key), length / 64); }
    INLINE u8& counter(i64 key, int quarter) const {
        return counters[64 * line(key) + 16 * quarter + (mix(~key) >> 4 * quarter) % 16];
    }

    INLINE u8 count(i64 key) const {
        u8 count = 255;
        for (int quarter = 0; counters && quarter < 4; quarter++) count = least(count, counter(key, quarter));
        return count;
    }
};

struct Keys {
    const i64* keys;
    i64* slots;
    u64 count;
    bool is_padded;
    i64 padding;

    INLINE bool is_padding(u64 i) const { return is_padded && keys[i] == padding; }
    INLINE bool lacks_slot(u64 i) const { return i < count && slots[i] < 0 && !is_padding(i); }
};

INLINE void find_slots(Keys batch, KeyIndex index) {
    EACH(i, batch.count) batch.slots[i] = batch.is_padding(i) ? -1 : index.slot(batch.keys[i]);
}

// One block takes the batch a stretch at a time, so that slots follow its order.
template <class F> INLINE void take_slots(Keys batch, KeyIndex index, Sightings sightings, u8 threshold, F draw_row) {
    __shared__ i64 keys[THREADS];
    __shared__ bool is_new[THREADS];
    u64 taken = index.taken();
    for (u64 i = threadIdx.x; i - threadIdx.x < batch.count; i += THREADS) {
        const bool wants = batch.lacks_slot(i) && sightings.count(batch.keys[i]) >= threshold;
        if (!__syncthreads_or(wants)) continue;
        const i64 key = keys[threadIdx.x] = wants ? batch.keys[i] : 0;
        bool is_first = is_new[threadIdx.x] = wants && index.slot(key) < 0;
        __syncthreads();
        for (u32 other = 0; is_first && other < threadIdx.x; other++) is_first = !is_new[other] || keys[other] != key;
        const u64 slot = taken + sum_before(is_first);
        if (is_first && slot < index.capacity()) index.insert(key, slot), draw_row(key, slot);
        // The barriers of this sum also end the insertions.
        taken = least(index.capacity(), taken + Team<THREADS, 1>::sum((u32)is_first));
        if (wants) batch.slots[i] = index.slot(key);
        if (threadIdx.x == 0) index.taken() = taken;
    }
}

// Only keys of one line affect each other. So each thread owns some lines, and walks the whole batch.
INLINE void sight(Keys batch, Sightings sightings) {
    for (u64 i = 0; i < batch.count; i++) {
        const i64 key = batch.keys[i];
        if (!batch.lacks_slot(i) || sightings.line(key) % THREADS != threadIdx.x) continue;
        const u8 count = least(sightings.count(key) + 1, 255);
        for (int quarter = 0; quarter < 4; quarter++) {
            if (sightings.counter(key, quarter) < count) sightings.counter(key, quarter) = count;
        }
    }
}
