#include "spank/starter/barrier.hpp"

#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

/// Three ranks, dealt round two nodes whose pids collide.
class BarrierTest : public ::testing::Test {
protected:
    void admit_both() {
        barrier.admit({.node = "a", .pids = {11, 10}});
        barrier.admit({.node = "b", .pids = {10}});
    }
    void assign() {
        barrier.assign_ranks(srun_table, [](const std::string& node) { return "address-of-" + node; });
    }
    void beat(int times, bool forked) {
        while (times-- > 0) barrier.beat(forked);
    }

    std::string a = "a";
    std::string b = "address-of-b";
    std::string program = "./app";
    std::vector<MPIR_PROCDESC> srun_table{
        {a.data(), program.data(), 10}, {b.data(), nullptr, 10}, {a.data(), program.data(), 11}};
    ProcessTable table;
    Barrier barrier{table, 3, {"a", "b"}};
};

TEST_F(BarrierTest, FindsRanksByHostAndPid) {
    admit_both();
    assign();
    EXPECT_THAT(barrier.helpers()[0].ranks, ElementsAre(2, 0));
    EXPECT_THAT(barrier.helpers()[1].ranks, ElementsAre(1));
    EXPECT_EQ(*table.entries[1].node, "b");
}

TEST_F(BarrierTest, OpensWithTheLastReportAndKeepsSrunsPathWhereThereIsNoBetter) {
    admit_both();
    assign();
    barrier.record(0, {{{0, 10, ProcessState::stopped, "/bin/app"}, {2, 11, ProcessState::stopped, ""}}});
    EXPECT_FALSE(barrier.all_have_reported());
    barrier.record(1, {{{1, 10, ProcessState::stopped, "/bin/app"}}});
    EXPECT_TRUE(barrier.all_have_reported());
    EXPECT_EQ(*table.entries[0].executable, "/bin/app");
    EXPECT_EQ(*table.entries[2].executable, "./app");
}

TEST_F(BarrierTest, RefusesAReportOfAnotherNodesRank) {
    admit_both();
    assign();
    EXPECT_THAT(error_of([&] { barrier.record(1, {{{.rank = 0}}}); }), HasSubstr("not there"));
    EXPECT_THAT(error_of([&] { barrier.record(1, {{{.rank = 3}}}); }), HasSubstr("not there"));
}

TEST_F(BarrierTest, RefusesAHelperOfAnotherRelease) {
    EXPECT_THAT(error_of([&] { barrier.admit({.version = 999, .node = "a", .pids = {10}}); }),
                HasSubstr("a has another release"));
}

TEST_F(BarrierTest, MissesANodeOnlyOnceSlurmHasLaunchedThere) {
    const auto present = barrier.admit({.node = "a", .pids = {11, 10}});
    beat(100, false);
    barrier.heard_from(present);
    EXPECT_FALSE(barrier.stragglers(false).any());
    beat(6, true);
    EXPECT_THAT(barrier.stragglers(false).absent, ElementsAre("b"));
    EXPECT_THAT(barrier.stragglers(false).silent, ElementsAre("a"));
}

TEST_F(BarrierTest, ExpectsHeartbeatsOnlyUntilAHelperHasReported) {
    admit_both();
    assign();
    barrier.record(1, {{{1, 10, ProcessState::stopped, "/bin/app"}}});
    beat(5, true);
    EXPECT_FALSE(barrier.stragglers(false).any());
    beat(1, true);
    EXPECT_THAT(barrier.stragglers(false).silent, ElementsAre("a"));
}

TEST_F(BarrierTest, InquiresNowAndThenAfterANodeThatKeepsOthersWaiting) {
    beat(5, false);
    EXPECT_THAT(barrier.nodes_to_inquire_after(), ElementsAre());
    barrier.admit({.node = "a", .pids = {11, 10}});
    beat(5, false);
    EXPECT_THAT(barrier.nodes_to_inquire_after(), ElementsAre("b"));
    beat(1, false);
    EXPECT_THAT(barrier.nodes_to_inquire_after(), ElementsAre());
}

}  // namespace
}  // namespace debugger_stop
