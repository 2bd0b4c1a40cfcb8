// released_cuda.jkb has this for sm_80, as the first release made it, with the name expression
// scale<float>. An edit here makes that a miss.
extern "C" __global__ void saxpy(float a, const float* __restrict__ x, float y[], int n) {}

template <class T>
__global__ void scale(T* x, T factor) {}

__device__ int counter;
