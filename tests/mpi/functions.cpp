/* usage: functions [LIBRARY [ANOTHER]]
 * Calls functions whose symbols are not their names: each of them 3 times in each of 4 steps. With -DOTHER it has only `elsewhere`. */
#include <dlfcn.h>
#include <math.h>
#include <mpi.h>

volatile double sink;

#ifdef OTHER
extern "C" __attribute__((noipa)) void elsewhere() {}
static void step(int) { for (int i = 0; i < 3; i++) elsewhere(); }
#else
/* As gcc names the copy of a function for a constant argument, and a piece of one. */
extern "C" __attribute__((noipa)) void cloned() {}
extern "C" __attribute__((noipa)) void copy() __asm__("cloned.constprop.0");
extern "C" __attribute__((noipa)) void piece() __asm__("cloned.part.0");
void copy() { piece(); }
void piece() {}

namespace grid {
template <typename T, int N> struct Tile {
    __attribute__((noipa)) static void sweep(T) {}
};
__attribute__((noipa)) void update(int) {}
__attribute__((noipa)) void update(double) {}
__attribute__((noipa)) void twice() {}
}
namespace mesh {
__attribute__((noipa)) void twice() {}
}

/* As gfortran names it. The C library has an `advance` too. */
extern "C" __attribute__((noipa)) void advance_() {}

struct Shape {
    __attribute__((noipa)) virtual ~Shape() {}
};

static void step(int number) {
    advance_(), advance_(), advance_();
    delete new Shape;
    cloned(), copy(), copy();
    grid::update(1), grid::update(2), grid::update(0.5);
    for (int i = 0; i < 3; i++) grid::Tile<double, 3>::sweep(i), sink = sin(number + sink);
}
#endif

int main(int argc, char **argv) {
    void (*late)() = nullptr;
    MPI_Init(&argc, &argv);
#ifdef LOADS
    void *library = dlopen(argv[1], RTLD_NOW);
    late = (void (*)())dlsym(library, "late");
    if (argc > 2) dlopen(argv[2], RTLD_NOW);
#endif
    for (int number = 0; number < 4; number++) {
        step(number);
        for (int i = 0; late && i < 3; i++) late();
        MPI_Barrier(MPI_COMM_WORLD);
    }
#ifdef LOADS
    dlclose(library);
#endif
    return MPI_Finalize();
}
