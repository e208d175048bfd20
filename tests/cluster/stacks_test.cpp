// sdebug stacks tells the truth about every rank, and leaves it as it was.

#include "tests/cluster/browser.hpp"
#include "tests/cluster/cluster.hpp"
#include "tests/cluster/gdb.hpp"

namespace debugger_stop::testing {
namespace {

class Stacks : public Cluster {
protected:
    static std::string folded(const std::string& options = "") {
        return output_of("sdebug stacks --format folded " + options);
    }

    /// A rank says that it is ready just before it gets where it is going.
    static void expect_stack(const std::string& pattern, const std::string& options = "") {
        std::string seen;
        EXPECT_TRUE(
            eventually([&] { return ::testing::Value(seen = folded(options), ContainsRegex(pattern)); }, 10s))
            << pattern << "\n"
            << seen;
    }

    static std::string in_browser(const std::string& script) {
        output_of("sdebug stacks --format html >page.html");
        return in_chromium("page.html", script);
    }

    /// Each thread's source lines, outermost first. Names would differ only in the choice among aliases.
    static void expect_to_match_eu_stack() {
        const std::string tree = output_of("sdebug stop >/dev/null; sdebug stacks --full --format json");
        const std::vector<Row> table = parse_table(output_of("sdebug ranks --format json"));
        for (Rank rank = 0; rank < table.size(); ++rank) {
            const std::string ours = jq(tree, fmt::format(R"jq(
                def has_rank: any(.ranks | split(",")[] | split("-") | map(tonumber); .[0] <= {0} and {0} <= .[-1]);
                def paths: select(has_rank) | (if .line then "\(.file | sub(".*/"; "")):\(.line)" else "?" end) as $here
                    | [.children[] | paths] | if . == [] then $here else $here + " " + .[] end;
                [.tree[] | paths] | unique[])jq",
                                                          rank));
            const std::string theirs =
                on_node(table[rank].node, fmt::format(R"awk(eu-stack -s -i -n 0 -p {} | awk '
                function flush() {{ if (n) {{ s = at[n]; while (--n) s = s " " at[n]; print s }} }}
                /^TID/ {{ flush() }} /^#/ {{ at[++n] = "?" }}
                /^    / {{ sub(".*/", "", $1); split($1, part, ":"); at[n] = part[1] ":" part[2] }}
                END {{ flush() }}' | LC_ALL=C sort -u)awk",
                                                      table[rank].pid));
            EXPECT_EQ(ours, theirs) << "rank " << rank;
            EXPECT_THAT(ours, ContainsRegex("\\.c(pp)?:[0-9]+"));
        }
    }
};

TEST_F(Stacks, MatchEuStackRankByRank) {
    for (const auto& [program, word] : {std::pair("waiter 3 20", "waiting"),
                                        {"--mpi=pmix solver hang", "solving"},
                                        {"awkward handler", "ready"}}) {
        Command srun = start_until(fmt::format("srun -N4 {}", program), word, 4);
        expect_to_match_eu_stack();
        srun.signal(SIGTERM);
        srun.finish();
        ASSERT_TRUE(empties());
    }
}

TEST_F(Stacks, ShowTheOddRankOutAndFoldWhatHidesIt) {
    const Command srun = start_until("srun -N4 --mpi=pmix solver hang", "solving", 4);
    expect_stack("Grid<double>::reduce \\(solver.cpp:[0-9]+\\);MPI_Allreduce \\([^;]*\\) 3");
    const std::string text = output_of("sdebug stacks");
    EXPECT_THAT(text, AllOf(HasSubstr("3 ranks: 1-3 on n[2-4]"), Not(HasSubstr("_start")),
                            Not(HasSubstr("opal_progress"))));
    EXPECT_THAT(text, ContainsRegex("Odd ranks out:\n  rank 0 on n1, in MPI_Recv, called from "
                                    "solver::Grid<double>::await_halo \\(solver.cpp:"));
    EXPECT_THAT(folded("--full"), ContainsRegex("_start.*;P?MPI_Recv[^;]*;"));
    EXPECT_THAT(folded("--no-lines"), HasSubstr("main (solver);solver::step (solver);"));
    EXPECT_EQ(jq(output_of("sdebug stacks -f json"), ".tree[0] | [.function, .module, .ranks]"),
              R"(["main",")" + programs + R"(solver","0-3"])");
}

TEST_F(Stacks, ShowARankAtExecAsComplete) {
    const StoppedStep step("hello");
    EXPECT_THAT(folded(), ContainsRegex("^_start [^;]* 1$"));
}

TEST_F(Stacks, FoldDeepRecursion) {
    const Command srun = start_until("srun waiter 1 5000", "waiting", 1);
    expect_stack("^main[^;]*;descend[^;]*;\\(deep recursion\\);descend[^;]*;wait_for_work[^;]*;epoll_wait");
    EXPECT_THAT(folded("--full"), HasSubstr("(frames left out)"));
}

TEST_F(Stacks, NameFortranAsItsAuthorDoes) {
    const Command srun = start_until("srun -w n2 plates wait", "ready", 1);
    expect_stack("heat \\(plates.f90:21\\);warm_up \\(plates.f90:16\\);plates::diffuse \\(plates.f90:9\\)");
}

TEST_F(Stacks, UseASeparateDebugFile) {
    output_of("cp " + programs +
              "awkward bare; objcopy --only-keep-debug bare bare.debug; strip bare; objcopy "
              "--add-gnu-debuglink=bare.debug bare");
    const Command srun = start_until("srun -w n2 ./bare rest", "ready", 1);
    expect_stack("main \\(awkward.c:[0-9]+\\);rest");
    output_of("rm bare.debug");
    expect_stack("0x[0-9a-f]+ \\(bare\\);pause");
}

TEST_F(Stacks, SurviveFilesThatWereDeletedOrRebuilt) {
    output_of("cp " + programs + "awkward app; cp " + programs + "libcallback.so .");
    const Command srun = start_until("srun -w n2 ./app library ./libcallback.so", "ready", 1);
    output_of("rm app libcallback.so; cp " + programs + "hello app; cp app libcallback.so");
    expect_stack("^main \\(awkward.c[^;]*;in_library[^;]*;call_back \\(libcallback.so\\);rest");
}

TEST_F(Stacks, LookIntoARanksOwnMountNamespace) {
    const Command srun =
        start_until("srun -w n2 bwrap --bind / / --tmpfs /mnt --ro-bind " + programs +
                        " /mnt/hidden /mnt/hidden/awkward library /mnt/hidden/libcallback.so",
                    "ready", 1);
    expect_stack("^\\[awkward\\];main[^;]*;in_library[^;]*;call_back \\(callback.c:5\\)");
}

TEST_F(Stacks, TellALaunchersWorkersApart) {
    const Command srun =
        start_until("srun -N2 bash -c 'awkward rest & awkward rest & awkward huge; wait'", "ready", 6);
    expect_stack("huge_frame[^;]*;rest");
    const std::string text = output_of("sdebug stacks");
    EXPECT_THAT(text,
                AllOf(ContainsRegex("0/[0-9]+,0/[0-9]+,1/[0-9]+,1/[0-9]+ on n"), Not(HasSubstr("bash"))));
    const std::string huge = on_node("n2", "pgrep -f '^awkward huge'");
    EXPECT_THAT(text, ContainsRegex(": 0/[0-9]+,1/" + huge + " on n"));
    EXPECT_THAT(folded("--ranks 1/" + huge), ContainsRegex("^[^\n]*huge_frame[^\n]* 1$"));
}

TEST_F(Stacks, SamplesTellStuckRanksFromMovingOnes) {
    write_file("mixed.conf", "0 awkward rest\n1 awkward spin\n2 awkward rest\n");
    const Command srun = start_until("srun -N3 --multi-prog mixed.conf", "ready", 3);
    expect_stack("pause[^;]* 2");
    EXPECT_EQ(jq(output_of("sdebug stacks --samples 10 -f json"), "[.stuck, .moving]"), R"(["0,2","1"])");
}

using Names = Stacks;

TEST_F(Names, KeepTheirInlinedFramesWithSplitDwarf) {
    write_file("split.cpp", R"(#include <cstdio>
#include <unistd.h>
#include <vector>
int main(int argc, char**) {
    std::vector<int>* volatile none = argc > 1 ? nullptr : new std::vector<int>;
    std::puts("ready");
    std::fflush(stdout);
    return [&] { none->push_back(argc); return pause() + none->back(); }();
})");
    output_of(
        "g++ -O2 -g -gsplit-dwarf   -c split.cpp && g++ split.o -o "
        "split");
    EXPECT_THAT(run("srun --debugger-crash ./split crash").err,
                ContainsRegex("main [^\n]*\\(split.cpp:8\\)\n.*operator.*\n.*push_back \\(stl_vector.h"));
    const Command srun = start_until("srun -w n2 ./split", "ready", 1);
    expect_stack("^main \\(split.cpp:8\\);[^;]*operator[^;]*\\(split.cpp:8\\);pause");
}

TEST_F(Names, OfDeeplyNestedTemplatesAreCut) {
    write_file("nested.cpp", R"(#include <cstdio>
#include <unistd.h>
template <typename A, typename B> struct Pair {};
template <int n> struct Nest { using Half = typename Nest<n - 1>::Type; using Type = Pair<Half, Half>; };
template <> struct Nest<0> { using Type = int; };
template <typename T> void wait_in() { std::puts("ready"); std::fflush(stdout); pause(); }
int main() { wait_in<Nest<24>::Type>(); })");
    output_of("g++ nested.cpp -o nested");
    const Command srun = start_until("srun -N2 ./nested", "ready", 2);
    expect_stack("^main[^;]*;wait_in<Pair<Pair<[^;]*\\.\\.\\. \\(nested\\);pause[^;]* 2$");
    EXPECT_LT(output_of("sdebug stacks -f json").size(), 10'000);
}

TEST_F(Names, AreReadOnThisHostAndOnNoNodeIfItHasTheFile) {
    output_of("cp " + programs +
              "awkward shared; objcopy --only-keep-debug shared shared.debug; strip shared; "
              "objcopy --add-gnu-debuglink=shared.debug shared; mkfifo blocks");
    for (const std::string& node : all_nodes) cover(node, "/home/user1/shared.debug", "/home/user1/blocks");
    const Command srun = start_until("srun -N4 ./shared rest", "ready", 4);
    expect_stack("^main \\(awkward.c:[0-9]+\\);rest[^;]*;pause[^;]* 4$");
}

TEST_F(Names, AreReadOnOneNodeIfThisHostLacksTheFileOrItsDebugFile) {
    output_of("cp " + programs +
              "awkward app; objcopy --only-keep-debug app app.debug; strip app; objcopy "
              "--add-gnu-debuglink=app.debug app");
    for (const std::string& node : all_nodes) {
        on_node(node, "cp ~user1/app ~user1/app.debug /tmp");
        afterwards(node, "rm /tmp/app /tmp/app.debug");
    }
    const auto readers = [] {  // Each node has a copy of its own, whose time of access tells.
        return std::ranges::count_if(all_nodes, [](const std::string& node) {
            return on_node(node, "stat -c %X /tmp/app.debug; touch -a -d @0 /tmp/app.debug") != "0";
        });
    };
    readers();

    Command srun = start_until("srun -N4 --debugger-hang=5s /tmp/app rest", "ready", 4);
    srun.await_err("main (awkward.c:");
    EXPECT_THAT(readers(), ::testing::AnyOf(1, 2));  // One for sdebug why, and one for the stacks.
    for (const char* here : {"true", "cp app /tmp"}) {
        output_of(here);
        EXPECT_THAT(folded(), ContainsRegex("^main \\(awkward.c:[0-9]+\\);rest[^;]*;pause[^;]* 4$"));
        EXPECT_EQ(readers(), 1) << here;
    }
    output_of("rm /tmp/app");
}

TEST_F(Names, ThatCannotBeReadCostOnlyTheirFileAndAreSaidToBeMissing) {
    output_of("cp " + programs +
              "awkward slow; objcopy --only-keep-debug slow slow.debug; strip slow; "
              "objcopy --add-gnu-debuglink=slow.debug slow; rm slow.debug; mkfifo slow.debug");
    const Command srun = start_until("srun -N2 ./slow rest", "ready", 2);
    const Outcome outcome = run("sdebug stacks --timeout 3 -f json");
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("\"0x"), HasSubstr("\"pause\"")));
    EXPECT_EQ(jq(outcome.out, ".unread_files"),
              R"([{"module":"/home/user1/slow","reason":"reading it took more than 3 s"}])");
    EXPECT_THAT(outcome.err, HasSubstr("the frames in /home/user1/slow have no names"));
    EXPECT_EQ(outcome.status, 3);
}

using StacksEdges = Stacks;

TEST_F(StacksEdges, TroubledRanksAreShownAsFarAsIsKnown) {
    write_file("mixed.conf",
               "0 awkward rest\n1 awkward smash\n2 awkward deep-sleep\n3 awkward rest\n4 setuid-root wait\n");
    const Command srun = start_until("srun -N4 -n5 --multi-prog mixed.conf", "ready", 5);
    const Gdb gdb("sdebug gdb --ranks 3");
    const Outcome outcome = run("sdebug stacks -f folded");
    EXPECT_THAT(outcome.out, AllOf(ContainsRegex("(^|\n)main[^;]*;rest[^\n]* 2\n"),  // One of them is gdb's.

                                   ContainsRegex("stack is corrupt[^;]*;smash[^;]*;rest"),
                                   ContainsRegex("uninterruptible sleep\\);[^\n]*vfork")));
    EXPECT_THAT(outcome.err, HasSubstr("rank 4: it is setuid"));
    EXPECT_EQ(outcome.status, 3);
}

TEST_F(StacksEdges, LookingInterruptsNoCallAndLeavesStoppedRanksStopped) {
    // Without optimisation the frame pointer is needed, so it must be found without a pause in epoll_wait.
    Command srun = start_until("srun -N4 waiter-plain 2 3 strict", "waiting", 4);
    output_of("sdebug stop --ranks 3");
    const std::string json = output_of("sdebug stacks --samples 5 -f json");
    EXPECT_NE(jq(json, ".pause_microseconds.longest"), "0");
    EXPECT_THAT(json, Not(HasSubstr("callers unknown")));
    EXPECT_EQ(jq(json, "[.tree[].ranks]"), R"(["0-3","0-3"])");
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), "[.ranks[].state]"),
              R"(["running","running","running","stopped"])");
    EXPECT_THAT(srun.so_far().out, Not(HasSubstr("interrupted")));
}

TEST_F(StacksEdges, NoSignalIsLostAndNoRankLeftStoppedEvenIfTheAgentIsKilled) {
    Command srun = start_until("srun -w n2 -n2 awkward signals", "ready", 2);
    output_of("sdebug stacks --samples 10");
    // strace kills the agent as it is about to make its Nth call of ptrace, and so at each stage of a pause.
    for (int call = 1; call <= 10; ++call) {
        Command stacks = start("sdebug stacks --samples 1000");
        std::string agent;
        ASSERT_TRUE(eventually([&] {
            return !(agent = on_node("n2", "pgrep --runstates R,S -x sdebug-agent || true")).empty();
        }));
        EXPECT_THAT(
            on_node("n2",
                    fmt::format("strace -e trace=ptrace -e inject=ptrace:signal=KILL:when={} -p {} 2>&1",
                                call, agent)),
            HasSubstr("killed by SIGKILL"));
        const Outcome outcome = stacks.finish();
        EXPECT_THAT(outcome.err, ContainsRegex("ranks 0-1: n2 (ran no|lost its) agent"));
        EXPECT_EQ(outcome.status, 1);
    }
    output_of("touch finish");
    EXPECT_EQ(count_of(srun.finish().out, "lost 0\n"), 2);
}

TEST_F(StacksEdges, HostileNamesStayTextInEveryFormat) {
    const std::string name = "</script><img src>\"\\;&\x1b[2J";
    ASSERT_EQ(Command({"objcopy", "-g", "--redefine-sym", "rest=" + name, programs + "awkward", "hostile"})
                  .finish()
                  .status,
              0);
    const Command srun = start_until("srun ./hostile rest", "ready", 1);
    expect_stack("<img[^;]*\\\\x3b&\\\\x1b\\[2J \\(hostile\\);pause");
    EXPECT_THAT(output_of("sdebug stacks"), AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
    EXPECT_THAT(jq(output_of("sdebug stacks -f json"), ".tree[0].children[0].function"),
                HasSubstr("\"\\;&\x1b"));
    EXPECT_THAT(output_of("sdebug stacks -f dot | dot -Tsvg"), HasSubstr("&lt;/script&gt;&lt;img"));
    EXPECT_THAT(in_browser("report(boxes().map(b => b.firstChild.textContent), document.images.length)"),
                ContainsRegex("&lt;/script&gt;&lt;img.*,0]"));
}

TEST_F(StacksEdges, ThePageZoomsAndSearches) {
    const Command srun = start_until("srun -N4 waiter 1", "waiting", 4);
    expect_stack("epoll_wait[^;]* 3\n.*pause|pause.*epoll_wait[^;]* 3");
    EXPECT_EQ(
        in_browser(R"(
        const lit = () => boxes().filter(b => !b.matches('.faded')).map(b => b.textContent.split(' ')[0]).join(' ');
        const search = (text) => { searchBox.value = text; searchBox.dispatchEvent(new Event('input')); return lit(); };
        const found = [search('3'), search('EPOLL'), search('')];
        boxes().find(b => b.matches('.odd')).click();
        const zoomed = lit();
        document.getElementById('whole').click();
        report(found[0], found[1], zoomed, lit() === found[2]))"),
        R"(["main descend wait_for_signal pause","epoll_wait","main descend wait_for_signal pause",true])");
}

}  // namespace
}  // namespace debugger_stop::testing
