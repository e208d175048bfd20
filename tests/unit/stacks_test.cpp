#include <fmt/format.h>

#include "debugger_stop/analysis/stack_tree.hpp"
#include "debugger_stop/formats/tree_text.hpp"
#include "debugger_stop/inspect/symbols/function_finder.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

TEST(SourceName, IsWhatTheAuthorWrote) {
    EXPECT_EQ(source_name("_ZN6solver4stepEib.cold"), "solver::step");
    EXPECT_EQ(source_name("_ZNK6solver4GridIdE6reduceEb"), "solver::Grid<double>::reduce");
    EXPECT_EQ(source_name("_Z3maxIiET_S0_S0_"), "max<int>");
    EXPECT_EQ(source_name("_ZN1AclEi"), "A::operator()");
    EXPECT_EQ(source_name("_ZN12_GLOBAL__N_14workB5cxx11Ev"), "(anonymous namespace)::work");
    EXPECT_EQ(source_name("__plates_MOD_diffuse"), "plates::diffuse");
    EXPECT_EQ(source_name("memcpy@@GLIBC_2.14"), "memcpy");
    EXPECT_EQ(source_name("main._omp_fn.0"), "main._omp_fn.0");
    EXPECT_EQ(source_name("_Znonsense"), "_Znonsense");
}

TEST(SourceName, OfADeeplyNestedTemplateIsCutBeforeItIsExpanded) {
    // f<P<P<...>, P<...>>>, in which each level names the one before it twice. In full it is over 100 GB.
    constexpr int levels = 34;
    std::string symbol = "_Z1fI1PI";
    for (int level = 1; level < levels; ++level) symbol += "S0_I";
    symbol += "iiE";
    for (int level = 1; level < levels; ++level)
        symbol += fmt::format("S{}_E", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[level]);
    const std::string name = source_name(symbol + "Evv");
    EXPECT_THAT(name, ::testing::StartsWith("f<P<P<P<"));
    EXPECT_THAT(name, ::testing::EndsWith("..."));
    EXPECT_LE(name.size(), longest_source_name + 3);
}

TEST(MpiCallName, IsTheSameFromEveryLanguage) {
    for (const char* name : {"MPI_Comm_rank", "PMPI_Comm_rank", "mpi_comm_rank_", "MPI_COMM_RANK",
                             "mpi_comm_rank_f08_", "ompi_comm_rank_f"}) {
        EXPECT_EQ(mpi_call_name(name), "MPI_Comm_rank") << name;
    }
    for (const char* name : {"compile", "mpi_", "mpi____", "ompi_request_wait", "MPIR_Wait"})
        EXPECT_EQ(mpi_call_name(name), "") << name;
}

TEST(IsSymbolOf, TakesNamesAsPeopleWriteThem) {
    for (const char* name :
         {"reduce", "Grid::reduce", "solver::Grid<double>::reduce", "::solver::Grid::reduce(bool)"}) {
        EXPECT_TRUE(is_symbol_of("_ZNK6solver4GridIdE6reduceEb", name)) << name;
    }
    EXPECT_TRUE(is_symbol_of("__plates_MOD_diffuse", "Plates::DIFFUSE"));
    EXPECT_TRUE(is_symbol_of("mpi_init_", "MPI_Init"));
    EXPECT_TRUE(is_symbol_of("solve.constprop.0", "solve"));
    for (const char* symbol : {"solve.cold", "resolve", "solve_all", "Solve", "_ZN5solve3runEv"})
        EXPECT_FALSE(is_symbol_of(symbol, "solve")) << symbol;
}

std::string folded_letters(std::string_view letters) {
    const std::vector<std::uint32_t> calls(letters.begin(), letters.end());
    std::string result;
    for (const auto& call : fold_recursion(calls)) result += call ? static_cast<char>(calls[*call]) : '*';
    return result;
}

TEST(Recursion, IsFoldedOnlyWhenDeep) {
    EXPECT_EQ(folded_letters("maaaz"), "maaaz");
    EXPECT_EQ(folded_letters("maaaaaaaz"), "ma*z");
    EXPECT_EQ(folded_letters("mabcabcabcabcabcaz"), "mabc*az");
}

StackSet one_stack(Rank rank, std::initializer_list<const char*> functions) {
    StackMerger merger;
    std::vector<std::uint32_t> frames;
    for (const char* function : functions) frames.push_back(merger.intern({function}));
    merger.add({rank}, true, frames);
    return merger.result();
}

TEST(StackTree, IsTheSameInWhateverOrderNodesAnswer) {
    std::vector<StackSet> answers{one_stack(0, {"main", "solve", "send"}),
                                  one_stack(1, {"main", "solve", "receive"}),
                                  one_stack(2, {"main", "solve", "receive"}),
                                  one_stack(3, {"main", "solve", "receive"}), one_stack(4, {"main"})};
    auto random = seeded_random();
    for (int round = 0; round < 20; ++round) {
        std::shuffle(answers.begin(), answers.end(), random);
        StackMerger merger;
        for (const StackSet& answer : answers) merger.add(answer);
        const StackSet set = merger.result();
        const TreeStyle style{[](const RankSet&) { return "n1"; }};
        setenv("LC_ALL", "C.UTF-8", 1);
        ASSERT_THAT(tree_lines(StackTree::of(set), style),
                    ElementsAre("└─ 5 ranks: 0-4 on n1", "   main", "   └─ 4 ranks: 0-3 on n1", "      solve",
                                "      ├─ 3 ranks: 1-3 on n1", "      │  receive", "      └─ rank 0 on n1",
                                "         send"));
        ASSERT_THAT(odd_ranks_lines(set, style),
                    ElementsAre("rank 4 on n1, in main", "rank 0 on n1, in send"));
    }
}

}  // namespace
}  // namespace debugger_stop
