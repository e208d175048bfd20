#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/image/core_file.hpp"
#include "debugger_stop/inspect/symbols/code_namer.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/wait_until.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

/// A core file of a test program, which has gone by the time that it is read.
class SavedImage {
public:
    /// The program prints a line, and then all its threads go to sleep.
    explicit SavedImage(std::vector<std::string> command) {
        command.front().insert(0, TEST_PROGRAMS "/");
        Pipe output;
        const Child program({.arguments = command,
                             .environment = {{"SLURM_PROCID=0"}},
                             .descriptors = {Child::dev_null, output.write_end.get(), 2}});
        const pid_t pid = program.process().pid();
        char first = 0;
        EXPECT_EQ(read(output.read_end.get(), &first, 1), 1);
        EXPECT_TRUE(wait_until(30s, [&] {
            return std::ranges::all_of(threads_of(pid),
                                       [](pid_t thread) { return ProcessStatus::of(thread).state == 'S'; });
        }));
        const Transcript gdb =
            run_to_end({"gdb", "-nx", "-batch", "-p", std::to_string(pid), "-ex", "gcore " + path});
        EXPECT_EQ(gdb.status, 0) << gdb.output;
    }

    ~SavedImage() { std::filesystem::remove(path); }

    /// Each thread's functions, outermost first: "main;rest;pause".
    std::vector<std::string> stacks(StackCollector::Detail detail = StackCollector::Detail::folded) const {
        const CoreFile core(path);
        BinaryCache binaries(Binary::SymbolSource::own_file);
        AddressSpace space(core, binaries);
        StackCollector collector(detail);
        ThreadStacks captured(space);
        const ProcessStacks collected = collector.collect(captured);

        Naming naming;
        naming.want(collector.merger().result().frames, 0);
        for (const auto& [reader, files] : naming.take_questions())
            naming.learn(reader,
                         {CodeNamer().name(files, true, 60s, binaries, [] { return std::vector<pid_t>(); })});

        std::vector<std::string> stacks;
        for (const auto& [thread, numbers] : collected.threads) {
            std::vector<std::string> functions;
            for (const std::uint32_t number : numbers) {
                for (const Frame& frame : naming.named({&collector.merger().frame(number), 1}))
                    functions.push_back(frame.function);
            }
            stacks.push_back(fmt::format("{}", fmt::join(functions, ";")));
        }
        return stacks;
    }

    const std::string path =
        std::filesystem::temp_directory_path() / fmt::format("debugger-stop-test-{}.core", getpid());
};

using ::testing::ContainsRegex;

TEST(Unwinding, ReachesTheFirstFunctionOfEachThreadWithAndWithoutFramePointers) {
    for (const std::string program : {"waiter", "waiter-plain"}) {
        const SavedImage image({program, "2", "2"});
        EXPECT_THAT(image.stacks(), ElementsAre(ContainsRegex("^main;(descend;){3}wait_for_work;epoll_wait"),
                                                ContainsRegex("^work;(descend;){3}wait_for_work;epoll_wait")))
            << program;
        EXPECT_THAT(image.stacks(StackCollector::Detail::full),
                    ElementsAre(ContainsRegex("^_start;.*;main;"), ContainsRegex("^[^;]+;[^;]+;work;")));
    }
}

TEST(Unwinding, FoldsDeepRecursionAndCopiesAsMuchStackAsItTakes) {
    EXPECT_THAT(SavedImage({"waiter", "1", "20000"}).stacks(),
                ElementsAre(ContainsRegex("^main;descend;.deep recursion.;descend;wait_for_work")));
    EXPECT_THAT(SavedImage({"awkward", "huge"}).stacks(),
                ElementsAre(ContainsRegex("^main;huge_frame;rest;pause")));
}

TEST(Unwinding, CrossesASignalHandlersFrame) {
    EXPECT_THAT(SavedImage({"awkward", "handler"}).stacks(),
                ElementsAre(ContainsRegex("^main;interrupted;.*;handle;rest;pause")));
}

TEST(Unwinding, SaysWhereAStackIsCorruptAndKeepsTheFramesBelow) {
    EXPECT_THAT(SavedImage({"awkward", "smash"}).stacks(),
                ElementsAre(ContainsRegex("^.callers unknown: the stack is corrupt[^;]*;smash;rest;pause")));
}

TEST(Unwinding, TakesATruncatedCoreForUnreadableAndNotForEmpty) {
    const SavedImage image({"awkward", "rest"});
    std::filesystem::resize_file(image.path, 4096);
    EXPECT_THAT(error_of([&] { image.stacks(); }), HasSubstr("cut short"));
    EXPECT_THAT(error_of([] { CoreFile core(TEST_PROGRAMS "/awkward"); }), HasSubstr("is not a core file"));
}

}  // namespace

}  // namespace debugger_stop
