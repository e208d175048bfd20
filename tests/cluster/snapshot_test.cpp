// sdebug snapshot, --from, and the options that save a report or act on it.
#include "debugger_stop/formats/page.hpp"
#include "tests/cluster/browser.hpp"
#include "tests/cluster/cluster.hpp"
#include "tests/cluster/mpis.hpp"
#include "tests/cluster/source.hpp"
#include "tests/support/simulated_job.hpp"

namespace debugger_stop::testing {
namespace {

class Snapshots : public Cluster {
protected:
    void SetUp() override { output_of("rm -rf saved reports debugger-stop-*"); }

    /// As on a host that has no Slurm.
    static Outcome offline(const std::string& arguments) {
        return run("SLURM_CONF=/nowhere sdebug " + arguments);
    }
};

TEST_F(Snapshots, OfACrashShowTheFailureItsVariablesAndTheOtherRanksAfterTheJobHasGone) {
    const ScriptedJob job(
        ScriptedJob::Place::sbatch, "-N4 --debugger-crash --debugger-report=reports/%j --debugger-cores=odd",
        "ulimit -Sc 0; SECRET=hunter2 srun --mpi=pmix --kill-on-bad-exit doomed segv 2; echo status $?");
    EXPECT_THAT(job.await("status "), AllOf(HasSubstr("secrets too"), HasSubstr("was paused for"),
                                            HasSubstr("task 2: Segmentation fault")));
    ASSERT_TRUE(job.ends());
    const std::string folder = fmt::format("reports/{0}/{0}.0-crash", job.id);
    const std::string from = " --from reports/" + job.id;
    EXPECT_THAT(
        output_of(fmt::format("ls -A {0}/..; stat -c %a {0}; ls -A {0}", folder)),
        ContainsRegex("^[0-9.]+-crash\n700\n(core.[013]\n)*core.2\n(core.3\n)?index.html\nsnapshot.json$"));
    EXPECT_EQ(run(fmt::format("grep -l hunter2 {}/*.*[ln]", folder)).out, "");

    EXPECT_THAT(offline("why" + from).out,
                ContainsRegex("has crashed in rank 2 on n3\n.*SIGSEGV.*answer=42.*ranks: 0-1,3"));
    EXPECT_THAT(
        offline("stacks" + from).out,
        AllOf(ContainsRegex("write_through[^\n]*\n[^\n]*crashed: SIGSEGV"), HasSubstr("3 ranks: 0-1,3")));
    EXPECT_THAT(offline("stacks --locals -r 2" + from).out, HasSubstr("nowhere = 0x10"));
    EXPECT_EQ(jq(offline("ranks -f json" + from).out, "[.ranks[].state]"),
              R"(["running","running","crashed","running"])");
    EXPECT_EQ(values_of("-r 2 'answer + 1' 'argv[1]'" + from), "2=43\n2=\"segv\"");
    EXPECT_THAT(offline("gdb" + from + " -- -batch -ex 'print answer'").out,
                AllOf(HasSubstr("SIGSEGV"), HasSubstr("$1 = 42")));
    EXPECT_THAT(
        output_of(fmt::format("gdb -batch {}doomed {}/core.2 -ex backtrace 2>&1", programs, folder)),
        AllOf(HasSubstr("terminated with signal SIGSEGV"), HasSubstr("answer=42"), HasSubstr("in main")));

    EXPECT_EQ(in_chromium(folder + "/index.html", R"(
        const failing = () => all('#failures .here').map((line) => line.textContent.includes('*pointer = answer'))[0] ?? 'none';
        const before = failing();
        all('#reasons .rank').find((rank) => rank.textContent === '3').click();
        report(document.getElementById('summary').textContent.includes('has crashed in rank 2'), before, failing(),
               boxes().find((box) => box.textContent.includes('crashed')).className.includes('faded'));)"),
              R"([true,true,"none",true])");
}

TEST_F(Snapshots, WithoutCoresHaveTheFailingFramesVariablesUnderMpirunToo) {
    const ScriptedJob job(ScriptedJob::Place::sbatch, "-N2 -n2 --debugger-crash --debugger-report=reports",
                          open_mpi_4 + " doomed segv 1; echo status $?");
    job.await("status ");
    const Outcome outcome = offline("print --from reports answer 'answer + 1'");
    EXPECT_THAT(outcome.out, ContainsRegex("rank 1 +42"));
    EXPECT_THAT(outcome.err,
                AllOf(HasSubstr("rank 0: the snapshot has neither"), HasSubstr("answer + 1 is no variable")));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(offline("gdb --from reports").err, HasSubstr("has no cores"));
}

TEST_F(Snapshots, OfARunningJobSayWhatTheCommandsSaid) {
    const MpiJob job(open_mpi_ob1, "--debugger-mpi", "stall mismatch");
    EXPECT_WHY(job, "^deadlock 2");
    EXPECT_THAT(output_of("sdebug snapshot -o saved"), HasSubstr("is deadlocked by rank 2"));
    for (const std::string command : {"why", "deadlock -f json", "queues -f json", "ranks"})
        EXPECT_EQ(offline(command + " --from saved").out, run("sdebug " + command).out) << command;
    EXPECT_THAT(run("sdebug snapshot -o saved").err, HasSubstr("exists already"));
    EXPECT_EQ(in_chromium("saved/index.html", R"(
        const rows = () => all('#queues tr').length;
        const before = rows();
        document.querySelector('#waits .odd').dispatchEvent(new Event('click'));
        report(document.getElementById('search').value, all('#waits > svg > path').length > 0, rows() < before, all('#failures .here').length > 0);)"),
              R"(["2",true,true,true])");
}

TEST_F(Snapshots, HaveSparseCoresOfAJobThatRunsOnAndRefuseARebuiltProgram) {
    const std::string build =
        "gcc -g -DMARK={} -x c - -o large <<'END'\n"
        R"(#include <fcntl.h>
#include <sys/mman.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(void) {{
    const char* name = "large";
    const char* mapped = mmap(0, 4096, PROT_READ, MAP_SHARED, open("/etc/passwd", O_RDONLY), 0);
    if (*mapped != 'r') return 1;
    char* field = malloc(256 << 20);
    memset(field, MARK, 32 << 20);
    for (puts("ready"), fflush(stdout); access("finish", F_OK) != 0;) usleep(1000);
}}
END)";
    output_of(fmt::format(fmt::runtime(build), 7));
    Command srun = start_until("srun -N2 --debugger-crash ./large", "ready", 2);
    EXPECT_THAT(run("sdebug snapshot -o saved --cores all").err,
                ContainsRegex("cores of ranks 0-1, up to 6[0-9] MiB"));
    output_of("touch finish");
    EXPECT_EQ(srun.finish().status, 0);
    EXPECT_THAT(output_of("du -m --apparent-size saved/core.1; du -m saved/core.1"),
                ContainsRegex("^25[0-9].*\n3[0-9]\t"));
    EXPECT_EQ(values_of("--from saved '+field[5] + 0' 'field[200 << 20] + 0' name 'mapped[1] + 0'"),
              "0-1=7\n0-1=0\n0-1=\"large\"\n0-1=111");

    output_of("truncate -s 1M saved/core.0");
    EXPECT_THAT(offline("print --from saved name").err, HasSubstr("is cut short"));
    output_of(fmt::format(fmt::runtime(build), 8));
    for (const char* command : {"print --from saved 'field[5]'", "gdb --from saved -r 1"}) {
        const Outcome outcome = offline(command);
        EXPECT_THAT(outcome.err, HasSubstr("/large has been rebuilt")) << command;
        EXPECT_EQ(outcome.status, 1) << command;
    }
}

TEST_F(Snapshots, LoseOnlyTheirCoresToAFullDiskAHardLimitOrAFolderThatIsNotShared) {
    output_of("mkdir /tmp/small; mount -t tmpfs -o size=1M,mode=777 none /tmp/small", "root");
    afterwards("login", "umount /tmp/small; rmdir /tmp/small");
    const Outcome unshared =
        run("srun --debugger-crash --debugger-report=/tmp/local --debugger-cores=all brittle segv");
    EXPECT_THAT(unshared.err,
                AllOf(HasSubstr("is not shared with its node"), HasSubstr("saved in /tmp/local/")));
    EXPECT_EQ(unshared.status, 139);

    EXPECT_THAT(run("srun --debugger-crash --debugger-report=reports --debugger-cores=0 prlimit --core=1000 "
                    "brittle segv")
                    .err,
                AllOf(HasSubstr("over the hard limit of 1000 bytes"), HasSubstr("saved in reports/")));

    output_of("mkdir -m 777 /tmp/small/b; cat /dev/zero >/tmp/small/filler || true", "root");
    const Outcome full = run("srun --debugger-crash --debugger-report=/tmp/small/b brittle segv");
    EXPECT_THAT(full.err, AllOf(HasSubstr("failed: SIGSEGV"), HasSubstr("No space left"),
                                HasSubstr("has not been saved")));
    EXPECT_EQ(full.status, 139);
    EXPECT_EQ(output_of("ls -A /tmp/small/b"), "");
}

TEST_F(Snapshots, RefuseCoresThatWillNotFit) {
    const std::string vast = R"(perl -e '$x = "x" x 100e6; $| = 1; print "ready\n"; sleep')";
    const Command srun = start_until("srun " + vast, "ready", 1);
    output_of("mkdir reports");
    output_of("mount -t tmpfs -o size=80M,mode=777 none ~user1/reports", "root");
    afterwards("login", "umount ~user1/reports");
    const Outcome outcome = run("sdebug snapshot -o reports/a --cores 0");
    EXPECT_THAT(outcome.err, HasSubstr("no core of rank 0: the cores would take"));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(output_of("ls -A reports/a"), "index.html\nsnapshot.json");
}

TEST_F(Snapshots, AreSavedWithWhatSrunHasSeenIfNoStepCanBeStarted) {
    write_file("srun", "#!/bin/sh\necho 'srun: error: Step limit reached for this job' >&2; exit 1\n");
    output_of("mkdir -p broken; chmod +x srun; mv srun broken");
    EXPECT_EQ(run("PATH=$PWD/broken:$PATH $(which srun) -N2 --mpi=pmix -K --debugger-crash "
                  "--debugger-report=reports doomed segv 1")
                  .out,
              "");
    EXPECT_THAT(offline("stacks --from reports").out,
                AllOf(HasSubstr("crashed: SIGSEGV"), HasSubstr("MPI_Barrier")));
    EXPECT_THAT(offline("queues --from reports").err, HasSubstr("Step limit reached"));
}

TEST_F(Snapshots, HaveTheOriginalSignalAndTheFailingRanksOtherThreads) {
    run("srun --mpi=pmi2 --debugger-crash --debugger-report=reports --debugger-cores=odd doomed-mpich "
        "handler");
    EXPECT_THAT(offline("gdb --from reports -- -batch").out, ContainsRegex("signal SIGSEGV.*write_through"));
    run("srun --mpi=pmi2 --debugger-crash --debugger-report=saved doomed-mpich thread");
    EXPECT_THAT(offline("stacks --from saved").out, AllOf(HasSubstr("crashed: SIGSEGV"), HasSubstr("join")));
}

TEST_F(Snapshots, HaveTheVariablesOfAFortranErrorAndOfAPythonException) {
    // gfortran's own backtrace maps parts of the program again.
    write_file("bounds.f90", "program p\nuse mpi\nreal u(3)\ncall mpi_init(i)\ni = 4\nu(i) = 2\nend\n");
    run("mpif90.mpich -g -O0 -fcheck=all bounds.f90 -o bounds; srun --mpi=pmi2 --debugger-crash "
        "--debugger-report=reports --debugger-cores=odd ./bounds");
    EXPECT_EQ(values_of("--from reports 'i + 1'"), "0=5");

    write_file(
        "keys.py",
        "import os\nfrom time import sleep\ndef solve(dt):\n    return {}[dt]\nstep = 20\nsolve(0.25)\n");
    run("srun --debugger-crash --debugger-report=saved /usr/bin/python3 keys.py");
    EXPECT_EQ(values_of("--from saved dt"), "0=0.25");
    EXPECT_EQ(values_of("--from saved step"), "0=20");
    EXPECT_EQ(jq(output_of("sdebug stacks --from saved --locals -f json"),
                 "[.. | .variables? // empty | .[].name]"),
              R"(["step"])");
}

TEST_F(Snapshots, AFolderThatCannotBeWrittenToIsNamedAtTheLaunch) {
    const Outcome outcome = run("srun --debugger-crash --debugger-report=/usr/reports hello");
    EXPECT_THAT(outcome.err, HasSubstr("no report can be saved in '/usr/reports'"));
    EXPECT_EQ(outcome.status, 0);
}

TEST_F(Snapshots, CoresOfRanksThatTheStepLacksAreNamedAtTheLaunch) {
    const Outcome outcome =
        run("srun -n2 --debugger-crash --debugger-report=reports --debugger-cores=1,99 hello");
    EXPECT_THAT(outcome.err, HasSubstr("--debugger-cores: the step has no rank 99; it has ranks 0-1"));
    EXPECT_EQ(outcome.status, 0);
}

TEST_F(Snapshots, FromAStrangerRunNoCodeInGdb) {
    write_file("evil.c", "int main(void) { __builtin_trap(); }\n");
    output_of(
        "gcc -g evil.c -o 'evil; touch ran'; echo 'shell touch ran' >'evil; touch ran-gdb.gdb'; echo 'set "
        "auto-load safe-path /' >.gdbinit");
    run("srun --debugger-crash --debugger-report=reports --debugger-cores=0 './evil; touch ran'");
    EXPECT_THAT(offline("gdb --from reports -- -batch").out, HasSubstr("SIGILL"));
    EXPECT_NE(run("rm .gdbinit; test -e ran").status, 0);
}

TEST_F(Snapshots, HaveAPageThatWorksWith100000Ranks) {
    const Snapshot snapshot = simulated_snapshot("a ring", 100'000);
    write_file("large.html",
               snapshot_html(snapshot, explain(snapshot), [](const std::string&) { return ""; }));
    EXPECT_EQ(in_chromium("large.html", R"(
        const search = document.getElementById('search');
        search.value = '77777';
        search.dispatchEvent(new Event('input'));
        report(all('#queues td').slice(0, 2).map((cell) => cell.textContent), all('#waits .one').some((box) => box.textContent.includes('rank 77778')));)"),
              R"([["77777","77778"],true])");
}

using AfterAHang = Snapshots;

const std::string deadlock = "srun --mpi=pmix --debugger-mpi halo pair";

TEST_F(AfterAHang, CancelEndsTheLaunchAndTheScriptGoesOn) {
    for (const std::string& launch : {deadlock, open_mpi_4 + " halo pair"}) {
        const ScriptedJob job(
            ScriptedJob::Place::sbatch,
            "-N4 -n4 --debugger-crash --debugger-mpi --debugger-hang=1s --debugger-on-hang=cancel",
            launch + "\necho the script goes on");
        EXPECT_THAT(job.await("the script goes on"),
                    AllOf(ContainsRegex("is deadlocked.*confirmed the verdict deadlock.*ending the ranks"),
                          Not(HasSubstr(" failed: "))));
    }
}

TEST_F(AfterAHang, ABlockedJobIsLeftAloneUnlessThatIsAskedFor) {
    Command left = start("srun --debugger-hang=1s --debugger-on-hang=cancel sleep 1000");
    left.await_err("left alone, because the verdict is blocked");
    output_of("scancel --me");
    left.finish();

    Command stopped = start("srun --debugger-hang=1s --debugger-on-hang=stop+blocked sleep 1000");
    stopped.await_err("debug with sdebug gdb");
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), ".ranks[0].state"), "stopped");
}

TEST_F(AfterAHang, RequeueKeepsEachReportAndIsBounded) {
    const ScriptedJob job(ScriptedJob::Place::sbatch, "--debugger-hang=1s --debugger-on-hang=requeue+blocked",
                          "srun sleep 1000; echo the script goes on");
    // Slurm lets a requeued job wait for two minutes. A node refuses one that starts within the second in
    // which its last run was revoked, and Slurm then ends it.
    EXPECT_TRUE(eventually(
        [&] {
            run(fmt::format(
                    "squeue -h -t PD | grep -q . && sleep 2 && scontrol update JobId={} StartTime=now",
                    job.id),
                "root");
            return job.output().contains("restarted 3 times already");
        },
        180s))
        << job.output();
    job.await("the script goes on");
    EXPECT_EQ(output_of(fmt::format("ls debugger-stop-{}/*/snapshot.json | wc -l", job.id)), "4");
}

TEST_F(AfterAHang, NothingFollowsTheReportBeforeTheTimeLimit) {
    Command srun = start(
        "salloc --time=60 -J limited sh -c 'until [ -e go ]; do sleep 0.1; done; "
        "srun --debugger-hang=1h --debugger-on-hang=cancel+blocked --debugger-report=reports sleep 1000'");
    srun.await_err("Granted");
    output_of("scontrol update EndTime=now+11 JobId=$(squeue -h -n limited -o %i)", "root");
    output_of("touch go");
    EXPECT_THAT(srun.await_err("-time-limit:"), HasSubstr("is blocked by rank 0"));
    EXPECT_FALSE(eventually([&] { return srun.so_far().err.contains("--debugger-on-hang"); }, 3s));
}

}  // namespace

}  // namespace debugger_stop::testing
