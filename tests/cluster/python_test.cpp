// Python's frames and failures, on every release. faulthandler and py-spy are the oracles.

#include <regex>

#include "tests/cluster/mpis.hpp"

namespace debugger_stop::testing {
namespace {

const std::string frames_py = programs + "frames.py";
const std::string py_spy = "/opt/sandbox/extras/bin/py-spy";

std::string conda_python(std::string_view release) {
    return fmt::format("/opt/sandbox/pythons/{}/bin/python", release);
}

/// The lines of a text, each once and in order.
std::set<std::string> lines_in(const std::string& text) {
    const auto lines = split(text, "\n");
    return {lines.begin(), lines.end()};
}

/// A line for each thread, with its Python frames: "frames.py:83 frames.py:12".
std::set<std::string> our_stacks() {
    return lines_in(jq(output_of("sdebug stacks -f json"), R"jq(
        def stacks: (if .module == "python" then " \(.file | sub(".*/"; "")):\(.line)" else "" end) as $frame
                    | $frame + (if .children == [] then "" else .children[] | stacks end);
        .tree[] | stacks | ltrimstr(" "))jq"));
}

std::set<std::string> faulthandlers_stacks() {
    output_of("scancel --signal=USR1 $(squeue --me --steps --noheader --format %i)");
    std::string dump;
    EXPECT_TRUE(eventually([&] { return count_of(dump = run("cat oracle").out, "in <module>") == 2; }))
        << dump;
    std::set<std::string> stacks;
    const std::regex frame(R"re(File "(?:[^"]*/)?([^"]*)", line (\d+))re");
    for (const std::string_view thread : split(std::regex_replace(dump, std::regex("\n\n"), "\f"), "\f")) {
        std::string stack;
        for (std::cregex_iterator match(thread.begin(), thread.end(), frame), end; match != end; ++match)
            stack = fmt::format("{}:{} {}", match->str(1), match->str(2), stack);
        stacks.emplace(trim(stack));
    }
    return stacks;
}

class Python : public Cluster {
protected:
    void SetUp() override {
        if (run(fmt::format("test -x {} -a -x {}", conda_python("3.14t"), py_spy)).status != 0)
            GTEST_SKIP() << "./dev installs these Pythons only where there is micromamba";
    }

    /// Debian's are stripped, conda-forge's are not, and the last has its interpreter in a library.
    static std::vector<std::string> every_python() {
        std::vector<std::string> all{"/usr/bin/python3"};
        for (const std::string_view release : split("3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15", " "))
            all.push_back(conda_python(release));
        write_file("main.c",
                   "int Py_BytesMain(int, char**);\nint main(int n, char** words) { return Py_BytesMain(n, "
                   "words); }\n");
        output_of("cc main.c /usr/lib/*/libpython3.*.so.1.0 -o python3");
        all.emplace_back("./python3");
        return all;
    }

    static void end(Command& srun) {
        srun.signal(SIGTERM);
        srun.finish();
        EXPECT_TRUE(empties());
    }
};

TEST_F(Python, EveryReleaseHasTheFramesThatItsOwnFaulthandlerShows) {
    for (const std::string& interpreter : every_python()) {
        SCOPED_TRACE(interpreter);
        Command srun = start_until(fmt::format("srun -w n1 {} {} rest", interpreter, frames_py), "ready", 1);
        std::string text;
        EXPECT_TRUE(eventually(
            [&] { return count_of(text = output_of("LC_ALL=C.UTF-8 sdebug stacks"), "frames.py") >= 7; }));
        EXPECT_THAT(text, AllOf(HasSubstr("thread größe"), HasSubstr("等待 (frames.py:"),
                                HasSubstr("<module> (generated.py:5001)"),
                                ContainsRegex("sort \\(frames.py[^\n]*\n[^\n]*qsort.*compare \\(frames.py"),
                                Not(ContainsRegex("_Py|ffi_|holds the GIL"))));
        const std::set<std::string> ours = our_stacks();
        if (!interpreter.contains("t/bin") && !interpreter.contains("3.15")) {
            const std::string dump = on_node(
                "n1", py_spy + " dump --json --nonblocking --pid $(pgrep -f '^[^ ]*python3* .*frames.py')");
            EXPECT_EQ(
                ours,
                lines_in(jq(
                    dump,
                    R"jq(.[] | [.frames[] | select(.filename != "__init__") | "\(.filename | sub(".*/"; "")):\(.line)"] | reverse | join(" "))jq")));
        }
        // From 3.13 faulthandler stops at the shim round a constructor, and lacks the frames outside that.
        const std::set<std::string> oracles = faulthandlers_stacks();
        EXPECT_EQ(ours.size(), oracles.size());
        for (const std::string& stack : oracles)
            EXPECT_THAT(ours, ::testing::Contains(::testing::EndsWith(stack)));
        end(srun);
    }
}

TEST_F(Python, AThreadThatCallsAndReturnsIsNeverGivenAWrongLine) {
    const auto at = [](const std::string& comment) { return place_of("frames.py", comment); };
    // A function that is starting is at its own first line, and a loop's jump may be at its head.
    const std::regex possible(fmt::format(
        "<module> {};spin ({}|{})(;branch ({}|{})(;leaf ({}|{}))?)?(;[^;]*[.][chS]:[^;]*)* [0-9]+",
        at("^    spin"), at("while True"), at("# the trunk"), at("def branch"), at("# the branch"),
        at("def leaf"), at("# the leaf")));
    for (const std::string_view release : split("3.8 3.10 3.11 3.12 3.14 3.14t", " ")) {
        SCOPED_TRACE(release);
        Command srun =
            start_until(fmt::format("srun {} {} spin", conda_python(release), frames_py), "ready", 1);
        EXPECT_TRUE(eventually([] { return output_of("sdebug stacks").contains("spin (frames.py"); }));
        for (const std::string& stack : lines_in(output_of("sdebug stacks --samples 8 -f folded")))
            EXPECT_TRUE(std::regex_match(stack, possible)) << stack;
        EXPECT_EQ(output_of("sdebug stacks").contains(", holds the GIL"), !release.ends_with('t'));
        end(srun);
    }
}

TEST_F(Python, TheInterpretersFramesShowOnlyInFullOrForAnUnknownRelease) {
    Command srun = start_until(fmt::format("srun /usr/bin/python3 {} rest", frames_py), "ready", 1);
    EXPECT_THAT(output_of("sdebug stacks --full -f folded"),
                ContainsRegex(R"(_PyEval_EvalFrameDefault \(python3\.[0-9]+\);<module> \(frames\.py:)"));
    EXPECT_THAT(output_of("sdebug stacks --no-lines"), HasSubstr("<module> (frames.py)"));
    end(srun);
    const Command older =
        start_until(fmt::format("srun {} {} rest", conda_python("3.7"), frames_py), "ready", 1);
    EXPECT_THAT(output_of("sdebug stacks"),
                AllOf(HasSubstr("(no Python frames: its Python is older than 3.8)"),
                      HasSubstr("_PyEval_EvalFrameDefault"), Not(HasSubstr("frames.py"))));
}

TEST_F(Python, InAPidNamespaceEachThreadAppearsOnce) {
    const Command srun = start_until(
        fmt::format("srun bwrap --dev-bind / / --unshare-pid --die-with-parent --as-pid-1 {} {} rest",
                    conda_python("3.9"), frames_py),
        "ready", 1);
    EXPECT_THAT(output_of("sdebug stacks"), AllOf(HasSubstr(", 4 threads"), HasSubstr("thread sorter")));
    EXPECT_EQ(our_stacks().size(), 4);
}

TEST_F(Python, ALoopThatOnlyPollsIsBlockedAndOneThatCountsIsNot) {
    write_file("poll.py",
               "import os, time\nturns = 0\nprint('ready', flush=True)\nwhile not os.path.exists('never'):\n"
               "    time.sleep(0.02)\n    turns += int(os.environ['SLURM_PROCID'])\n");
    const Command srun = start_until("srun -N2 /usr/bin/python3 poll.py", "ready", 2);
    EXPECT_EQ(jq(output_of("sdebug stacks --samples 10 -f json"), ".moving | test(\"1\")"), "true");
    EXPECT_TRUE(eventually([] {
        return output_of("sdebug why").contains("rank 0 waits in clock_nanosleep, in <module> (poll.py:5)");
    }));
}

TEST_F(Python, EventLoopsAndThreadPoolsProgressAndAJoinLeadsToItsThread) {
    write_file("busy.py", R"(import asyncio, concurrent.futures, os, threading, time
async def serve():
    while True: await asyncio.sleep(0.05)
def work(turn): time.sleep(0.05)
def stall(lock): lock.acquire(); lock.acquire()
print('ready', flush=True)
rank = int(os.environ['SLURM_PROCID'])
if rank == 0: asyncio.run(serve())
if rank == 1: list(concurrent.futures.ThreadPoolExecutor(2).map(work, range(9999)))
thread = threading.Thread(target=stall, args=(threading.Lock(),)); thread.start(); thread.join()
)");
    const Command srun = start_until("srun -N3 /usr/bin/python3 busy.py", "ready", 3);
    for (const char* rank : {"0", "1"})
        EXPECT_EQ(jq(output_of(fmt::format("sdebug why -f json --ranks {}", rank)), ".verdict"),
                  "progressing")
            << rank;
    EXPECT_THAT(output_of("sdebug why --ranks 2"),
                HasSubstr("rank 2 waits on a Python lock, in stall (busy.py:5)"));
}

TEST_F(Python, Mpi4pysReceiveIsSeenWithItsLine) {
    write_file("job.py",
               "from mpi4py import MPI\nworld = MPI.COMM_WORLD\nprint('ready', flush=True)\ndef halo():\n"
               "    return world.recv(source=world.rank ^ 1, tag=5)\nhalo()\n");
    for (const char* options : {"", "--debugger-mpi"}) {
        const MpiJob job(open_mpi_ob1, options, "/usr/bin/python3 job.py");
        EXPECT_WHY(job, "^deadlock 0-3\n.*\n  rank 0 waits in MPI_Mprobe \\(job.py:5\\) for rank 1, tag 5");
        EXPECT_EQ(jq(job.sdebug("queues", "-f json").out,
                     ".operations[] | select(.rank == 2) | [.queue, .peer, .place]"),
                  R"(["probe",3,"job.py:5"])");
    }
}

TEST_F(Python, ARankThatHasLeftMpi4pysReductionIsTheOneBlamed) {
    write_file(
        "job.py",
        "from mpi4py import MPI\nworld = MPI.COMM_WORLD\nworld.allreduce(1)\nprint('ready', flush=True)\n"
        "if world.rank != 2: world.allreduce(2)\n");
    for (const char* options : {"", "--debugger-mpi"})
        EXPECT_WHY(
            MpiJob(open_mpi_ob1, options, "/usr/bin/python3 job.py"),
            "^deadlock 2\n.*\n  rank 2 waits in MPI_Finalize.*\n  rank 0 waits in MPI_Recv \\(job.py:5");
}

using PythonFailures = Python;

TEST_F(PythonFailures, AnUncaughtExceptionIsReportedOnEveryRelease) {
    for (const std::string& interpreter : every_python()) {
        const Outcome outcome =
            run(fmt::format("srun -N2 --debugger-crash {} {} raise file", interpreter, frames_py));
        EXPECT_THAT(
            outcome.err,
            ContainsRegex("of step [^\n]* failed: FileNotFoundError: \\[Errno 2] No such file or directory: "
                          "'/no/such/file'\n[^\n]*<module> [^\n]*\n[^\n]* fail " +
                          place_of("frames.py", "/no/such") + "\n"))
            << interpreter;
        EXPECT_EQ(count_of(outcome.err, "failed: "), 1) << interpreter << outcome;
        EXPECT_EQ(count_of(outcome.err, "Traceback (most recent call last)"), 2) << interpreter;
        EXPECT_EQ(outcome.status, 1) << interpreter;
    }
}

TEST_F(PythonFailures, TextsStayTextAndRanksThatDifferOnlyInThoseAreFolded) {
    // On a busy host, one rank may get to its exception too late for the other's report.
    const std::string command = fmt::format(
        "srun -N2 --debugger-crash /usr/bin/python3 {} raise value 2>&1 | grep debugger-stop:", frames_py);
    std::string report;
    std::ignore = eventually([&] { return !(report = run(command).out).contains("the other ranks"); });
    EXPECT_THAT(
        report,
        ContainsRegex(
            R"(ranks 0-1 [^:]* failed: ValueError: shard 7 is corrupt on [01]\\x1b\[2J \(in rank [01]\))"));
}

TEST_F(PythonFailures, AScriptFailsOfItsCommandsExceptionWhateverStatusThatLeadsTo) {
    for (const char* mode : {"raise key", "hook"}) {
        EXPECT_THAT(run(fmt::format("srun --debugger-crash bash -c '/usr/bin/python3 {} {}; exit $?'",
                                    frames_py, mode))
                        .err,
                    ContainsRegex("rank 0 [^\n]*failed: KeyError: \\(1, 'two'\\)\n[^\n]*<module>"));
    }
    const Outcome handled =
        run(fmt::format("srun --debugger-crash bash -c '/usr/bin/python3 {} handle; exit 1'", frames_py));
    EXPECT_THAT(handled.err, Not(HasSubstr("debugger-stop")));
    EXPECT_EQ(handled.status, 1);
}

TEST_F(PythonFailures, CommonExceptionsReadWell) {
    write_file("syntax.py", "\ndef f(:\n");
    for (const auto& [code, pattern] : std::map<std::string, std::string>{
             {"import syntax", R"(SyntaxError: invalid syntax \(/home/user1/syntax.py, line 2\))"},
             {"raise ExceptionGroup('all', [ValueError(1.0)])",
              R"(ExceptionGroup: \('all', \[ValueError\(1.0\)]\))"},
             {"f = lambda: f(); f()",
              "RecursionError[^\n]*\n[^\n]*\n[^\n]*<lambda>[^\n]*\n[^\n]*deep recursion"}}) {
        EXPECT_THAT(run("srun --debugger-crash /usr/bin/python3 -c \"" + code + '"').err,
                    ContainsRegex(pattern));
    }
}

TEST_F(PythonFailures, AFaultInAnExtensionShowsThePythonLine) {
    EXPECT_THAT(run(fmt::format("srun --debugger-crash /usr/bin/python3 {} fault", frames_py)).err,
                ContainsRegex("SIGSEGV[^\n]*\n[^\n]*<module> " + place_of("frames.py", "# faults") +
                              "\n[^\n]*strlen"));
}

TEST_F(PythonFailures, NothingIsReportedOrKeptOnAHealthyPath) {
    for (const std::string command : {"{} handle", "{} exit", "{} raise key || true"}) {
        const Outcome outcome = run(fmt::format("srun --debugger-crash=stop bash -c '/usr/bin/python3 {}'",
                                                fmt::format(fmt::runtime(command), frames_py)));
        EXPECT_THAT(outcome.err, Not(HasSubstr("debugger-stop"))) << command;
        EXPECT_EQ(outcome.status, 0) << outcome;
    }
}

TEST_F(PythonFailures, ARankIsKeptAtItsExceptionAndThenEndsAsItWouldHave) {
    Command srun = start(fmt::format("srun --debugger-crash=stop /usr/bin/python3 {} raise key", frames_py));
    EXPECT_THAT(srun.await_err("kept alive"), Not(HasSubstr("Traceback")));
    EXPECT_TRUE(eventually([] {
        return run("sdebug why")
            .out.contains("rank 0 has crashed of KeyError: (1, 'two'), in fail (frames.py:");
    }));
    output_of("sdebug continue");
    const Outcome outcome = srun.finish();
    EXPECT_THAT(outcome.err, HasSubstr("Traceback"));
    EXPECT_EQ(outcome.status, 1);
}

}  // namespace
}  // namespace debugger_stop::testing
