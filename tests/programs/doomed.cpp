// Usage: doomed WAY [RANK]. That rank, or every rank, fails in that way. The others wait for it in MPI.
#include <mpi.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <thread>

namespace {

sigjmp_buf recovery;

void write_through(int* pointer, int answer) { *pointer = answer; }

int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }

void survive_a_fault() {
    std::signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
    if (sigsetjmp(recovery, 1) == 0) write_through(nullptr, 0);
}

/// The fault comes again and again, until it finds no handler.
void lose_the_handler(int* nowhere) {
    std::thread([] {
        while (true) {
            std::signal(SIGSEGV, [](int) {});
            std::signal(SIGSEGV, SIG_DFL);
        }
    }).detach();
    usleep(10000);
    write_through(nowhere, 42);
}

void await_go() {
    while (access("go", F_OK) != 0) usleep(50000);
}

void hang_twice() {
    await_go();
    pause();
}

void fail(std::string_view way) {
    auto* const nowhere = reinterpret_cast<int*>(0x10);
    if (way == "segv") write_through(nowhere, 42);
    if (way == "thread") std::thread(write_through, nowhere, 42).join();
    if (way == "threads") {  // Two fault, and the main thread is about to report success.
        for (int i = 0; i < 2; ++i) std::thread(write_through, nowhere, 42).detach();
        usleep(150000);
        _exit(0);
    }
    if (way == "race") lose_the_handler(nowhere);
    if (way == "overflow") recurse(0);
    if (way == "throw") throw std::runtime_error("no convergence");
    if (way == "late-abort") {
        std::puts("waiting");
        std::fflush(stdout);
        await_go();
    }
    if (way.ends_with("abort")) MPI_Abort(MPI_COMM_WORLD, 5);
    if (way == "exit") std::exit(3);
    if (way == "survive") survive_a_fault();
    if (way == "hang") hang_twice();
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc < 3 || rank == std::strtol(argv[2], nullptr, 10)) fail(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    std::puts("finished");
#ifndef MPICH  // Debian's can hang there over TCP.
    MPI_Finalize();
#endif
}
