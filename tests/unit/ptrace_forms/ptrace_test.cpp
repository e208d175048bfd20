#include "debugger_stop/os/ptrace.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <gtest/gtest.h>

namespace debugger_stop {
namespace {

int next_status(pid_t child) {
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, WUNTRACED), child);
    return status;
}

TEST(Ptrace, StopsAChildAtExecDetachesAndWakesIt) {
    const pid_t child = fork();
    if (child == 0) {
        if (_PTRACE(PT_TRACE_ME, 0, 0, 0) != 0) _exit(1);
        raise(SIGUSR1);
        execl("/bin/sh", "sh", "-c", "exit 42", nullptr);
        _exit(2);
    }
    ASSERT_EQ(next_status(child), W_STOPCODE(SIGUSR1));
    ASSERT_TRUE(ptrace_resume(child));  // Drops the signal, which would be fatal.
    ASSERT_EQ(next_status(child), W_STOPCODE(SIGTRAP));

    ASSERT_TRUE(ptrace_detach(child, SIGSTOP));
    ASSERT_EQ(next_status(child), W_STOPCODE(SIGSTOP));
    EXPECT_FALSE(ptrace_resume(child)) << "it is still traced";

    kill(child, SIGCONT);
    EXPECT_EQ(next_status(child), W_EXITCODE(42, 0));
}

}  // namespace
}  // namespace debugger_stop
