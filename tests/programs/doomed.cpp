// Usage: doomed WAY [RANK]. That rank, or every rank, fails in that way. The others wait for it in MPI.
#undef NDEBUG

#include <mpi.h>
#include <unistd.h>

#include <array>
#include <cassert>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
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

struct Diverged : std::exception {
    std::string message = "the residual is 1e+30";
    const char* what() const noexcept override { return message.c_str(); }
};

/// Another rank has sent two numbers.
void misuse_mpi(std::string_view way, int other) {
    int value = 0;
    if (way == "rank") MPI_Send(&value, 1, MPI_INT, 9999, 0, MPI_COMM_WORLD);             // rank
    if (way == "count") MPI_Send(&value, -1, MPI_INT, other, 0, MPI_COMM_WORLD);          // count
    if (way == "type") MPI_Send(&value, 1, MPI_DATATYPE_NULL, other, 0, MPI_COMM_WORLD);  // type
    if (way == "comm") MPI_Barrier(MPI_COMM_NULL);                                        // comm
    MPI_Status status;
    if (way == "truncate") MPI_Recv(&value, 1, MPI_INT, other, 0, MPI_COMM_WORLD, &status);  // truncate
    int at = 0;
    const auto* const nowhere = reinterpret_cast<int*>(0x10);
    if (way == "inside") MPI_Pack(nowhere, 1, MPI_INT, &value, 4, &at, MPI_COMM_WORLD);  // inside
    if (way == "inside-send")
        MPI_Sendrecv(nowhere, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    if (way == "handled") {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        if (MPI_Send(&value, 1, MPI_INT, 9999, 0, MPI_COMM_WORLD) == MPI_SUCCESS) std::exit(9);
    }
}

void fail(std::string_view way) {
    auto* const nowhere = reinterpret_cast<int*>(0x10);
    if (way == "late-segv") sleep(5);
    if (way.ends_with("segv")) write_through(nowhere, 42);
    if (way == "thread") std::thread(write_through, nowhere, 42).join();
    if (way == "threads") {  // Two fault, and the main thread is about to report success.
        for (int i = 0; i < 2; ++i) std::thread(write_through, nowhere, 42).detach();
        usleep(150000);
        _exit(0);
    }
    if (way == "race") lose_the_handler(nowhere);
    if (way == "overflow") recurse(0);
    if (way == "throw") throw std::runtime_error("no convergence");
    if (way == "thread-overflow") std::thread(recurse, 0).join();
    if (way == "own-throw") throw Diverged();
    if (way == "assert") assert(way.empty() && "no cells");
    if (way == "handler") {
        std::signal(SIGSEGV, [](int) { MPI_Abort(MPI_COMM_WORLD, 59); });  // NOLINT(bugprone-signal-handler)
        write_through(nowhere, 42);
    }
    if (way == "kill") {
        [[maybe_unused]] const std::string ballast(200 << 20, 'x');
        raise(SIGKILL);  // kill
    }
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
    const std::string_view way = argv[1];
    int rank = 0;
    if (way == "early") MPI_Comm_rank(MPI_COMM_WORLD, &rank);  // early
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (const std::array<int, 2> pair{}; way == "truncate" && rank == 0)
        MPI_Send(pair.data(), 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (argc < 3 || rank == std::strtol(argv[2], nullptr, 10)) {
        misuse_mpi(way, 0);
        fail(way);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    std::puts("finished");
#ifndef MPICH  // Debian's can hang there over TCP.
    MPI_Finalize();
#endif
}
