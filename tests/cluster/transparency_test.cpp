// A program that is watched, or looked at, behaves as it does alone.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

const std::string transfers = "write writev write-terminal write-socket send sendmsg sendfile recv recvmsg";
const std::string waits = "epoll_wait sigtimedwait read-timeout";
/// Each traces the rank throughout. The second also looks five times a second.
const std::vector<std::string> watches{"--debugger-crash", "--debugger-crash --debugger-hang=1s",
                                       "--debugger-stop-at=no_such_function"};

std::string each_says(const std::string& calls, std::string_view result) {
    std::string lines;
    for (const std::string_view call : split(calls, " ")) lines += fmt::format("{}: {}\n", call, result);
    return lines;
}

class Calls : public Cluster {
protected:
    static std::string blocked(const std::string& options, const std::string& noise) {
        return fmt::format("srun {} blocked {} {} {}", options, noise, transfers, waits);
    }

    const std::string undisturbed = "blocked\n" + each_says(transfers, "whole, intact") +
                                    "epoll_wait: nothing, in time\nsigtimedwait: EAGAIN, in time\n"
                                    "read-timeout: EAGAIN, in time\n";
};

TEST_F(Calls, IgnoredSignalsCutNoTransferAndDelayNoTimeout) {
    for (const std::string noise : {"ignored", "children"}) {
        std::vector<Command> sruns;
        sruns.push_back(start(blocked("", noise)));
        for (const std::string& options : watches) sruns.push_back(start(blocked(options, noise)));
        for (Command& srun : sruns)
            EXPECT_EQ(srun.finish().out, undisturbed) << noise << &srun - sruns.data();
    }
}

TEST_F(Calls, AHandledSignalStillCutsThem) {
    const std::string cut =
        "blocked\n" + each_says(transfers, "short, intact") + each_says(waits, "EINTR, early");
    for (const std::string options : {"", "--debugger-crash"})
        EXPECT_EQ(run(blocked(options, "handled")).out, cut);
}

TEST_F(Calls, LooksCutNoTransferAndDelayNoTimeout) {
    for (const std::string options : {"", "--debugger-hang=1s", "--debugger-crash"}) {
        Command srun = start_until(blocked(options, "quiet"), "blocked", 1);
        while (srun.is_running()) run("sdebug stacks --samples 3; sdebug ranks; sdebug queues");
        EXPECT_EQ(srun.finish().out, undisturbed) << options;
    }
}

TEST_F(Calls, AWriteThatIsBeingFinishedShowsItsCallersAndOutlivesTheHelper) {
    // The reader waits for the file "go".
    Command srun = start_until("srun -w n1 --debugger-crash awkward write", "ready", 1);
    const auto shows_the_call = [] {
        return ::testing::Value(output_of("sdebug stacks --ranks 0 -f folded"),
                                ContainsRegex("(^|\n)main[^;]*;write_to_a_child[^;]*;[_a-zA-Z]*write "));
    };
    EXPECT_TRUE(eventually(shows_the_call));
    on_node("n1", "pkill -WINCH -x awkward");
    EXPECT_TRUE(eventually([] {  // writev, by its number on x86-64 and on AArch64
        return is_one_of(on_node("n1", "cut -d ' ' -f 1 /proc/$(pgrep -o -x awkward)/syscall"), "20 66");
    }));
    EXPECT_TRUE(shows_the_call());

    on_node("n1", fmt::format("kill -KILL {}", helper_on("n1").pid));
    output_of("touch go");
    EXPECT_THAT(srun.finish().out, HasSubstr("wrote 1048576\n"));
    output_of("rm go");
}

TEST_F(Calls, CopiesThatNeverBlockAreWholeToo) {
    write_file("copies.py", R"(import os, signal
size = 1 << 26
source, zero = os.memfd_create("source"), os.open("/dev/zero", os.O_RDONLY)
os.pwrite(source, bytes(size), 0)
noise = os.fork()
while noise == 0: os.kill(os.getppid(), signal.SIGWINCH); os.system("sleep 0.005")
counts = {os.copy_file_range(source, os.memfd_create("copy"), size, 0, 0), os.sendfile(os.memfd_create("copy"), source, 0, size),
          len(os.read(zero, size)), len(os.pread(zero, size, 0)), len(os.getrandom(size >> 2)) << 2}
os.kill(noise, signal.SIGKILL)
print(counts)
)");
    EXPECT_EQ(output_of("srun --debugger-crash /usr/bin/python3 copies.py"), "{67108864}");
}

TEST_F(Calls, UnbufferedPythonLosesNoOutput) {
    write_file("chatty.py", R"(import os, sys, threading
def spawn():
    while True: os.waitpid(os.spawnl(os.P_NOWAIT, "/bin/true", "true"), 0)
threading.Thread(target=spawn, daemon=True).start()
for _ in range(40):
    os.spawnl(os.P_NOWAIT, "/bin/sleep", "sleep", "0.01")
    sys.stdout.write("x" * 999_999 + "\n")
)");
    EXPECT_EQ(output_of("srun --debugger-crash --debugger-hang=1s bash -c '/usr/bin/python3 -u chatty.py | "
                        "dd bs=512 status=none | wc -c'"),
              "40000000");
}

class Unwatchable : public Cluster {
protected:
    /// The job has the output and status that it has alone, and srun says once what it does not watch.
    static void expect_as_alone(const std::string& options, const std::string& job,
                                const std::string& notice) {
        SCOPED_TRACE(options + " " + job);
        const Outcome alone = run("srun -N2 " + job + " | sort");
        const Outcome with_options = run("set -o pipefail; srun -N2 " + options + " " + job + " | sort");
        EXPECT_THAT(alone.out, HasSubstr("hello from rank 1"));
        EXPECT_EQ(with_options.out, alone.out);
        EXPECT_EQ(with_options.status, 0) << with_options;
        EXPECT_EQ(count_of(with_options.err, notice), 1) << with_options;
    }
};

TEST_F(Unwatchable, AddressSanitizerChecksForLeaksAsAlone) {
    const std::string notice = "is not watched, because LeakSanitizer";
    for (const std::string job :
         {"hello-asan", "hello-static-asan", "sh -c 'hello-asan && hello-asan; exit $?'"})
        expect_as_alone("--debugger-crash --debugger-hang=1m", job, notice);
    expect_as_alone("--debugger-stop-at=no_such_function", "hello-asan", notice);
    EXPECT_EQ(StoppedStep("--debugger-stop-at=main hello-asan").continue_to_end().status, 0);
}

TEST_F(Unwatchable, StraceAndGdbWorkAsWrappers) {
    for (const std::string job :
         {"strace -f -o /dev/null hello", "sh -c 'strace -o /dev/null hello; exit $?'",
          "gdb -batch-silent -return-child-result -ex run hello"}) {
        expect_as_alone("--debugger-crash", job, "which uses ptrace itself");
        expect_as_alone("--debugger-stop --debugger-program=other", job, "which uses ptrace itself");
    }
    for (const std::string job :
         {"strace -f -o /dev/null hello", "gdb -batch-silent -return-child-result -ex run hello"})
        expect_as_alone("--debugger-stop-at=no_such_function", job, "ended without reaching");
}

TEST_F(Unwatchable, ARankMayHaveGdbAttachToItAndIsWatchedAgainAfterwards) {
    write_file("job", R"(#!/bin/bash
gdb -batch -p $$ -ex backtrace
until grep -q 'TracerPid:.[1-9]' /proc/$$/status; do sleep 0.05; done
exec brittle segv)");
    const Outcome outcome = run("srun --debugger-crash ./job");
    EXPECT_THAT(outcome.out, HasSubstr("#0 "));
    EXPECT_THAT(outcome.err, HasSubstr("failed: SIGSEGV"));
}

TEST_F(Unwatchable, AProcessThatMakesItselfNotDumpableIsLetGoBeforeASignalCutsItsWrite) {
    make_script_that_is_not_dumpable();
    expect_as_alone("--debugger-crash", "/usr/bin/python3 secret.py", "it has made itself not dumpable");
}

TEST_F(Unwatchable, ASetuidProgramBeneathAWrapperKeepsItsPrivileges) {
    output_of("install -m 4711 " + programs + "setuid-root /opt/unreadable", "root");
    afterwards("login", "rm /opt/unreadable");
    for (const std::string job :
         {"env setuid-root", "sh -c 'setuid-root; exit $?'", "sh -c '/opt/unreadable; exit $?'"}) {
        EXPECT_THAT(output_of("srun " + job), HasSubstr("euid 0"));
        for (const std::string options : {"--debugger-crash", "--debugger-stop --debugger-program=other"})
            expect_as_alone(options, job, "is not watched, because it is setuid");
    }
}

TEST_F(Unwatchable, APrivilegedProgramKeepsItsCapabilitiesNameArgumentsAndEnvironment) {
    output_of(
        "cp /bin/cat /opt/capable; setcap cap_net_raw=p /opt/capable; install -m 2755 /bin/cat /opt/setgid",
        "root");
    afterwards("login", "rm /opt/capable /opt/setgid");
    for (const std::string program : {"/opt/capable", "/opt/setgid"}) {
        const std::string job = fmt::format(
            " env -i A='b c' {} /proc/self/{{status,cmdline}} | grep -aE '^(Name|Gid|CapPrm|/opt)'", program);
        EXPECT_EQ(output_of("srun --debugger-crash" + job), output_of("srun" + job));
    }
    output_of("install -m 2755 /usr/bin/env /opt/setgid", "root");
    EXPECT_EQ(output_of("srun --debugger-crash env -i A='b c' /opt/setgid D=e"), "A=b c\nD=e");
}

}  // namespace
}  // namespace debugger_stop::testing
