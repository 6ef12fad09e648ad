// Lookups, and the checks on ids, offsets and classes.

// The ids of one lookup. `offsets` is null unless its bags are ragged.
struct Ids {
    const i64* ids;
    const i64* offsets;
    u64 count, bags, length, examples;
    bool is_padded;
    i64 padding;

    // The bag after the last starts at the end.
    INLINE u64 start(u64 bag) const { return !offsets ? bag * length : bag < bags ? offsets[bag] : count; }

    INLINE u64 example(u64 position) const {
        if (!offsets) return position / (count / examples);
        return at_least_one(partition(bags, [&](u64 bag) { return offsets[bag] <= (i64)position; })) - 1;
    }

    // The row at a position, or -1 for padding and for a bad id. `first` ranks this lookup among others.
    INLINE i64 row(Guard guard, u64 position, u64 height, u64 first = 0) const {
        const i64 id = ids[position];
        if (is_padded && id == padding) return -1;
        if ((u64)id < height) return id;
        guard.refuse(first + position, id, example(position), position);
        return -1;
    }
};

INLINE void check_offsets(Guard guard, Ids ids) {
    EACH(bag, at_least_one(ids.bags)) {
        const i64 offset = ids.start(bag), previous = bag ? ids.start(bag - 1) : 0;
        const bool is_bad = bag ? offset < previous || offset < 0 || offset > (i64)ids.count : offset != 0;
        if (is_bad) guard.refuse(bag, bag, offset, previous);
    }
}

// A table with no columns still has its ids checked.
template <class T, class Stored>
INLINE void sum_bags(Guard guard, Ids ids, const Stored* table, u64 height, u64 width, u64 pitch, const T* weights,
                     T* result) {
    EACH(i, ids.bags * at_least_one(width)) {
        const u64 bag = i / at_least_one(width), column = i % at_least_one(width), end = ids.start(bag + 1);
        T sum = 0;
        for (u64 position = ids.start(bag); position < end; position++) {
            const i64 row = ids.row(guard, position, height);
            if (row >= 0 && width) sum += (T)table[row * pitch + column] * (weights ? weights[position] : 1);
        }
        if (width) result[i] = sum;
    }
}

template <class T> INLINE void check_classes(Guard guard, Ids classes, u64 count, T* result) {
    EACH(i, classes.count) result[i] = (T)classes.row(guard, i, count);
}

INLINE void bag_of(Ids ids, i64* result) { EACH(position, ids.count) result[position] = ids.example(position); }

INLINE void offsets_of(Guard guard, const i64* rows, u64 entries, u64 height, i64* result) {
    EACH(entry, entries) {
        const i64 row = rows[entry];
        if ((u64)row >= height || (entry > 0 && row < rows[entry - 1])) guard.refuse(entry, row, entry);
    }
    EACH(row, height) result[row] = partition(entries, [&](u64 entry) { return rows[entry] < (i64)row; });
}
