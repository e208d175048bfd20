// An optimised C++ program with MPI. With the argument "hang", rank 0 waits for a message that never comes.
#include <mpi.h>

#include <cstdio>
#include <numeric>
#include <string_view>
#include <vector>

namespace solver {

template <typename Real>
class Grid {
public:
    explicit Grid(std::size_t size) : cells_(size, Real{1}) {}

    [[gnu::noinline]] Real reduce(bool hang) const {
        Real local = std::accumulate(cells_.begin(), cells_.end(), Real{});
        Real total{};
        if (hang) await_halo(local);
        MPI_Allreduce(&local, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        return total;
    }

private:
    [[gnu::always_inline]] static void await_halo(Real& halo) {
        MPI_Recv(&halo, 1, MPI_DOUBLE, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }

    std::vector<Real> cells_;
};

[[gnu::noipa]] double step(int rank, bool hang) { return Grid<double>(100).reduce(hang && rank == 0) + 1; }

}  // namespace solver

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::puts("solving");
    std::fflush(stdout);
    const double result = solver::step(rank, argc > 1 && std::string_view(argv[1]) == "hang");
    if (rank == 0) std::printf("result %g\n", result);
    MPI_Finalize();
}
