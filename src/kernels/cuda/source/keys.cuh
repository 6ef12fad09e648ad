// The index and the sightings of a keyed table, laid out as the CPU's are.

struct KeyIndex {
    i64* words;
    u64 length;

    INLINE u64 capacity() const { return (length - 24) / 4; }
    INLINE i64& taken() const { return words[1]; }
    INLINE i64* keys() const { return words + 2; }
    INLINE u64 first_cell() const { return (capacity() + 9) / 8 * 8; }
    INLINE u64 cells() const { return (length - first_cell()) / 8 * 4; }
    INLINE u64 home(i64 key) const { return 4 * __umul64hi(mix(key), cells() / 4); }
    INLINE u64 next(u64 at) const { return at + 1 == cells() ? 0 : at + 1; }
    // A key, and one more than its slot.
    INLINE i64* cell(u64 at) const { return words + first_cell() + 2 * at; }

    INLINE i64 slot(i64 key) const {
        u64 at = home(key);
        while (cell(at)[1] != 0 && cell(at)[0] != key) at = next(at);
        return cell(at)[1] - 1;
    }

    // Threads that insert at once have different keys, none of which is there yet.
    INLINE void insert(i64 key, u64 slot) const {
        u64 at = home(key);
        while (atomicCAS((u64*)cell(at) + 1, 0ull, slot + 1) != 0) at = next(at);
        cell(at)[0] = key;
        keys()[slot] = key;
    }
};

// With no counters, every key is admitted.
struct Sightings {
    u8* counters;
    u64 length;

    INLINE u64 line(i64 key) const { return __umul64hi(mix(~key), length / 64); }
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
