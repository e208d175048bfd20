// Each rank relaxes a field five times. In the rank that the argument names, one cell turns to NaN on the
// way.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct Grid {
    int cells;
    double* field;
} grid;
int iteration;
double residual;

static double relax(struct Grid* g, int rank, int victim) {
    double sum = 0;                                           // first
    if (rank == victim && iteration == 3) g->field[7] = NAN;  // spoil
    for (int i = 0; i < g->cells; i++) sum += g->field[i];    // add
    return sum;
}

int main(int argc, char** argv) {
    const int rank = (int)strtol(getenv("SLURM_PROCID"), NULL, 10);
    const int victim = argc > 1 ? (int)strtol(argv[1], NULL, 10) : -1;
    grid = (struct Grid){1000, calloc(1000, sizeof(double))};
    grid.field[0] = rank % 2 + 0.5;
    for (iteration = 0; iteration < 5; iteration++) {
        residual = relax(&grid, rank, victim);  // call
        usleep(1000);                           // rest
    }
    if (rank == 0) puts("settled");
    fflush(stdout);
    if (argc > 2) pause();  // wait
    return 0;
}
