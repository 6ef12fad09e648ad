// Stands in for libcublas: the column-major product of its manual, with the manual's checks.

#include <algorithm>
#include <cstring>

#include "shim.h"

namespace {

enum Status { SUCCESS = 0, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum Type { R_32F = 0, R_64F = 1 };
enum Compute { FULL_32F = 68, FULL_64F = 70, FAST_16BF = 75, FAST_TF32 = 77 };

struct Handle {
    Stream* stream = nullptr;
    bool has_workspace = false;
};

struct Matrix {
    void* elements;
    long rows, columns, leading;
    bool transposed;

    bool is_valid(size_t size) const {
        long height = transposed ? columns : rows, width = transposed ? rows : columns;
        return leading >= std::max(1L, height) && (size_t)elements % size == 0 &&
               is_on_device(elements, ((width - 1) * leading + height) * size);
    }

    template <class T> T& at(long row, long column) const {
        return ((T*)elements)[transposed ? column + row * leading : row + column * leading];
    }
};

double narrowed(double x, int) { return x; }

float narrowed(float x, int compute) {
    int dropped = compute == FAST_16BF ? 16 : compute == FAST_TF32 ? 13 : 0;
    return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, x) >> dropped << dropped);
}

template <class T> int product(Stream* stream, Matrix a, Matrix b, Matrix c, T alpha, T beta, int compute) {
    // The manual leaves an empty product unclear, so a caller must not ask for one.
    if (c.rows <= 0 || c.columns <= 0 || a.columns <= 0) return INVALID_VALUE;
    if (!a.is_valid(sizeof(T)) || !b.is_valid(sizeof(T)) || !c.is_valid(sizeof(T))) return INVALID_VALUE;
    return enqueue(stream, [=] {
        for (long column = 0; column < c.columns; column++) {
            for (long row = 0; row < c.rows; row++) {
                T sum = 0, &result = c.at<T>(row, column);
                for (long k = 0; k < a.columns; k++) {
                    sum += narrowed(a.at<T>(row, k), compute) * narrowed(b.at<T>(k, column), compute);
                }
                result = alpha * sum + (beta == 0 ? 0 : beta * result);
            }
        }
    });
}

}  // namespace

extern "C" {

int cublasGetProperty(int property, int* value) { return *value = property == 0 ? 13 : 0, SUCCESS; }
int cublasCreate_v2(Handle** handle) { return *handle = new Handle, SUCCESS; }

int cublasDestroy_v2(Handle* handle) {
    if (is_any_capturing()) fault("cublasDestroy waits for the whole device, which spoils any thread's capture");
    return delete handle, SUCCESS;
}

// Setting the stream takes the workspace away.
int cublasSetStream_v2(Handle* handle, Stream* stream) { return *handle = {stream, false}, SUCCESS; }

int cublasSetWorkspace_v2(Handle* handle, void* workspace, size_t bytes) {
    handle->has_workspace = (size_t)workspace % 256 == 0 && is_on_device(workspace, bytes);
    return handle->has_workspace ? SUCCESS : INVALID_VALUE;
}

int cublasGemmEx(Handle* handle, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha, void* a,
                 int a_type, int lda, void* b, int b_type, int ldb, const void* beta, void* c, int c_type, int ldc,
                 int compute, int) {
    if (!handle->has_workspace) fault("without a workspace, cuBLAS allocates outside the plan");
    if (a_type != c_type || b_type != c_type) return NOT_SUPPORTED;
    Matrix left{a, m, k, lda, transpose_a != 0}, right{b, k, n, ldb, transpose_b != 0}, result{c, m, n, ldc, false};
    if (c_type == R_64F && compute == FULL_64F) {
        return product(handle->stream, left, right, result, *(double*)alpha, *(double*)beta, compute);
    }
    if (c_type == R_32F && (compute == FULL_32F || compute == FAST_16BF || compute == FAST_TF32)) {
        return product(handle->stream, left, right, result, *(float*)alpha, *(float*)beta, compute);
    }
    return NOT_SUPPORTED;
}

}  // extern "C"
