// The recorder of --debugger-mpi changes no job, and says when it cannot do its work.

#include "tests/cluster/mpis.hpp"

namespace debugger_stop::testing {
namespace {

using Recorder = Cluster;

const std::string recorder = "/opt/debugger-stop/lib/debugger-stop/libmpi-recorder.so";

TEST_F(Recorder, NeedsNothingButAnOldGlibc) {
    EXPECT_EQ(output_of("readelf -d " + recorder +
                        R"( | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' | grep -v ^ld- | sort | xargs)"),
              "libc.so.6 libdl.so.2");
    EXPECT_EQ(output_of("(readelf -V " + recorder +
                        " | grep -o 'GLIBC_[0-9A-Z._]*'; echo GLIBC_2.17) | sort -V | tail -n 1"),
              "GLIBC_2.17");
}

TEST_F(Recorder, ChangesNoResultAndSaysNothing) {
    output_of("touch finish");
    for (const std::string job :
         {"-N4 --mpi=pmix stall churn", "hello", "hello-static",
          "-N2 --mpi=pmix --export=ALL,ASAN_OPTIONS=detect_leaks=0 stall-asan healthy",
          "env ASAN_OPTIONS= hello-asan"}) {
        const Outcome outcome = run("srun --debugger-mpi " + job);
        EXPECT_EQ(outcome.status, 0) << job << outcome;
        EXPECT_EQ(outcome.err, "") << job;
    }
    const std::string lammps =
        "--mpi=pmix -N2 lmp -log none -var steps 20 -in " + programs + "melt.lammps | grep -A2 Step";
    EXPECT_EQ(output_of("srun --debugger-mpi " + lammps), output_of("srun " + lammps));
}

TEST_F(Recorder, WorksOnEitherSideOfAnotherTool) {
    const std::string tool = programs + "libpmpi-tool.so";
    for (const std::string& order : {tool + ":" + recorder, recorder + ":" + tool}) {
        EXPECT_WHY(MpiJob(open_mpi_ob1, "--debugger-mpi", "env LD_PRELOAD=" + order + " stall mismatch"),
                   "calls MPI_Bcast where .* as collective 2 of");
    }
    const Outcome outcome = run(
        "touch finish; srun --debugger-mpi --mpi=pmix --export=ALL,LD_PRELOAD=" + tool + " stall healthy");
    EXPECT_THAT(outcome.out, HasSubstr("the tool has seen 1 reductions")) << outcome;
}

TEST_F(Recorder, FindsAnMpiThatPythonHasOpened) {
    write_file("job.py",
               "from mpi4py import MPI\nworld = MPI.COMM_WORLD\nprint('ready', flush=True)\n"
               "world.bcast(1) if world.rank == 2 else world.barrier()\n");
    EXPECT_WHY(MpiJob(open_mpi_ob1, "--debugger-mpi", "/usr/bin/python3 job.py"),
               "rank 2 calls MPI_Bcast where ranks 0-1,3 call MPI_Barrier");
}

TEST_F(Recorder, LeavesEachLocalLibraryItsOwnMpi) {
    write_file("serial.c",
               "int MPI_Init(int* c, char*** w) { return 0; }\nint MPI_Barrier(int in) { return 40 + in; }\n"
               "int solve(void) { return MPI_Init(0, 0) + MPI_Barrier(2); }\n");
    write_file("job.py",
               "import ctypes\nserial = ctypes.CDLL('./serial.so')\nassert serial.solve() == 42\n"
               "real = ctypes.CDLL('./real.so')\nreal.start()\nassert serial.solve() == 42\nprint('ready', "
               "flush=True)\nreal.stall()\n");
    write_file("real.c",
               "#include <mpi.h>\nvoid start(void) { MPI_Init(0, 0); }\n"
               "void stall(void) { MPI_Probe(0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }\n");
    output_of("cc -shared -fPIC serial.c -o serial.so && mpicc.mpich -g -shared -fPIC real.c -o real.so");
    EXPECT_WHY(MpiJob(mpich_4, "--debugger-mpi", "/usr/bin/python3 job.py"),
               "^deadlock 0\n(.|\n)*MPI_Probe \\(real.c:3\\)");
}

TEST_F(Recorder, ListsUnreceivedMessagesAndProbes) {
    const MpiJob job(mpich_4, "--debugger-mpi", "stall-mpich churn");
    EXPECT_WHY(job, "^deadlock 2\n");
    EXPECT_EQ(jq(job.sdebug("queues", "-f json").out,
                 "[.unavailable, (.operations[] | [.rank, .queue, .communicator, .peer, .tag, .bytes])]"),
              R"([[],[2,"probe","bridge",0,7,null],[2,"unexpected","bridge",0,8,6]])");
}

TEST_F(Recorder, GivesNoVerdictOnceItHasOverflowed) {
    const MpiJob job(open_mpi_ob1, "--debugger-mpi", "env RECEIVES=70000 halo many");
    EXPECT_WHY(job, "^unknown \n");
    EXPECT_THAT(job.sdebug("why").out, HasSubstr("more than 65536 operations"));
    EXPECT_THAT(job.await("not recorded"), HasSubstr("more than 65536 operations"));
}

TEST_F(Recorder, SaysOnceWhereItCannotWork) {
    write_file("mpi.c",
               "int PMPI_Init(int* count, char*** words) { return 0; }\nint MPI_Init(int* c, char*** w) { "
               "return PMPI_Init(c, w); }\n"
               "int MPI_Send(void* b, int n, int type, int to, int tag, int in, ...) { return n + type + to "
               "+ tag + in; }\n");
    write_file("app.c",
               "#include <stdio.h>\n#include <unistd.h>\nint MPI_Init(int*, char***), MPI_Send(void*, int, "
               "int, int, int, int, ...);\n"
               "int main() { MPI_Init(0, 0); while (access(\"finish\", 0)) usleep(20000); printf(\"%d\\n\", "
               "MPI_Send(0, 1, 2, 3, 4, 5)); }\n");
    output_of(
        "cc app.c mpi.c -o linked-in && cc -shared -fPIC mpi.c -o libmpi-odd.so && cc app.c "
        "$PWD/libmpi-odd.so -o odd");
    for (const auto& [command, cause] :
         {std::pair("./linked-in", "its MPI is linked statically"),
          {"./odd", "its MPI has an ABI that"},
          {"bwrap --dev-bind / / --tmpfs /opt/debugger-stop ./odd", "it has not loaded the recorder"}}) {
        Command srun = start(fmt::format("rm -f finish; srun -N2 --debugger-mpi {}", command));
        srun.await_err(fmt::format("MPI calls are not recorded, because {}", cause));
        output_of("touch finish");
        const Outcome outcome = srun.finish();
        EXPECT_EQ(outcome.out, "15\n15\n");
        EXPECT_EQ(count_of(outcome.err, "not recorded"), 1) << outcome;
    }
}

}  // namespace
}  // namespace debugger_stop::testing
