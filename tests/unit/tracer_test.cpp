#include "debugger_stop/tracer/tracer.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/file.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

/// Real processes under a real Tracer. Each script starts once it is traced.
class Tracing : public ::testing::Test {
protected:
    Tracing() {
        const sigset_t child = signal_set({SIGCHLD});
        sigprocmask(SIG_BLOCK, &child, nullptr);
        const auto ignore = [](auto&&...) {};
        tracer.emplace(
            loop,
            Tracer::Events{
                .on_birth = [this](const Tracer::Thread&, const Tracer::Thread&) { ++births; },
                .on_forked = ignore,
                .on_exec =
                    [this](const Tracer::Thread& thread) {
                        programs.emplace_back(file_name(executable_of(thread.id)));
                    },
                .on_unreadable = ignore,
                .on_breakpoint = ignore,
                .on_fatal = [this](const Tracer::Thread&,
                                   const FatalEvent& event) { failures.push_back(event.shell_status()); },
                .on_gone = ignore,
                .on_child_ended = ignore,
                .on_progress = ignore});
    }

    pid_t trace(const std::string& script) {
        const Pipe input;
        Pipe output;
        shell.emplace(
            Child::Options{.arguments = {"/bin/sh", "-c", "echo; read go; " + script},
                           .descriptors = {input.read_end.get(), output.write_end.get(), Child::dev_null}});
        char line = 0;
        EXPECT_EQ(read(output.read_end.get(), &line, 1), 1);
        EXPECT_TRUE(tracer->seize(shell->process().pid(), 0, false));
        EXPECT_TRUE(write_all(input.write_end.get(), "\n"));
        return shell->process().pid();
    }

    [[nodiscard]] bool run_until(const std::function<bool()>& condition) {
        Timer check(loop);
        Timer deadline(loop);
        check.every(1ms, [&] {
            if (condition()) loop.stop();
        });
        deadline.after(30s, [&] { loop.stop(); });
        loop.run();
        return condition();
    }

    void TearDown() override {
        shell->process().signal(SIGKILL);
        EXPECT_TRUE(run_until([this] { return tracer->find(shell->process().pid()) == nullptr; }));
        shell->abandon();  // The tracer collects the end of every child.
    }

    EventLoop loop;
    std::optional<Tracer> tracer;
    std::optional<Child> shell;
    int births = 0;
    std::vector<std::string> programs;
    std::vector<int> failures;
};

TEST_F(Tracing, FollowsChildrenAndTellsFailuresFromSignalsThatAreSurvived) {
    const pid_t pid = trace("trap : ABRT; kill -ABRT $$; /bin/true; /bin/false; kill -SEGV $$");
    ASSERT_TRUE(run_until([&] { return tracer->find(pid) == nullptr; }));
    EXPECT_EQ(births, 2);
    EXPECT_THAT(programs, ElementsAre("true", "false"));
    EXPECT_THAT(failures, ElementsAre(1, 128 + SIGSEGV));
}

TEST_F(Tracing, HoldsAThreadUntilItIsReleasedAndThenLetsItGo) {
    const pid_t pid = trace("while :; do :; done");
    bool is_held = false;
    tracer->hold(pid, Hold::look, [&] { is_held = true; });
    ASSERT_TRUE(run_until([&] { return is_held; }));
    EXPECT_EQ(ProcessStatus::of(pid).state, 't');

    tracer->let_go(pid);
    EXPECT_EQ(ProcessStatus::of(pid).tracer, getpid());
    tracer->release(pid, Hold::look);
    EXPECT_EQ(tracer->find(pid), nullptr);
    EXPECT_EQ(shell->process().state(), ProcessState::running);
}

TEST_F(Tracing, LeavesAStopInForceUntilSigcont) {
    const pid_t pid = trace("kill -STOP $$; exit 3");
    ASSERT_TRUE(run_until([&] { return tracer->find(pid)->is_group_stopped(); }));
    EXPECT_THAT(failures, IsEmpty());
    shell->process().signal(SIGCONT);
    ASSERT_TRUE(run_until([&] { return tracer->find(pid) == nullptr; }));
    EXPECT_THAT(failures, ElementsAre(3));
}

}  // namespace

}  // namespace debugger_stop
