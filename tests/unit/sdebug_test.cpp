#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/missing.hpp"
#include "debugger_stop/model/selection.hpp"
#include "debugger_stop/slurm/step_id.hpp"
#include "debugger_stop/wire/lines.hpp"
#include "sdebug/gdb/remote_packets.hpp"
#include "sdebug/target/step_name.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

TEST(StepName, ReadsWhatSqueuePrints) {
    EXPECT_EQ(StepName::parse("12"), (StepName{12}));
    EXPECT_EQ(StepName::parse(" 12_3.0 "), (StepName{12, 3, {}, 0}));
    EXPECT_EQ(StepName::parse("12.0+1"), (StepName{12, {}, 1, 0}));
    EXPECT_EQ(StepName::parse("12+1.0"), (StepName{12, {}, 1, 0}));
    EXPECT_EQ(StepName::parse("12.batch:3FA1"), (StepName{12, {}, {}, StepId::batch, "3fa1"}));
    EXPECT_EQ(StepName::parse("12.interactive").step, StepId::interactive);
    EXPECT_EQ(StepName::parse("12.extern").step, StepId::external);
    for (const char* text : {"", "0", "12.", "12.0.1", "x", "12.bash", "12.0:xyz", "-1", "99999999999"}) {
        EXPECT_THAT(error_of([&] { StepName::parse(text); }), HasSubstr("is not a job or step")) << text;
    }
}

TEST(Selection, MixesRanksAndWorkers) {
    const Selection selection = Selection::parse("0-2, 5/3,5-6/0-1");
    EXPECT_EQ(selection.whole_ranks.to_string(), "0-2");
    EXPECT_EQ(selection.ranks().to_string(), "0-2,5-6");
    EXPECT_EQ(selection.workers_of(5).to_string(), "0-1,3");
}

TEST(Lines, SurviveBeingMixedWithOtherNodesAndWithNoise) {
    auto random = seeded_random();
    std::map<std::string, std::string> sent{{"n1", {}}, {"n2", {}}};
    std::vector<std::string> streams;
    for (auto& [node, message] : sent) {
        while (message.size() < 20000) message += static_cast<char>(random());
        streams.push_back(to_lines(node, message));
    }
    std::string mixed;
    const auto first = split(streams[0], "\n");
    const auto second = split(streams[1], "\n");
    for (std::size_t i = 0; i < std::max(first.size(), second.size()); ++i) {
        for (const auto* lines : {&first, &second}) {
            if (i >= lines->size()) continue;
            ASSERT_LT((*lines)[i].size(), 1024);
            mixed.append((*lines)[i]).append("\nWelcome to the cluster\n");
        }
    }
    ASSERT_EQ(mixed.find('\0'), std::string::npos);

    std::map<std::string, std::string> received;
    LineReader reader;
    for (std::size_t at = 0; at < mixed.size(); at += 777) {
        reader.feed(
            mixed.substr(at, 777),
            [&](const std::string& node, std::string_view message) { received[node] = message; },
            [](const std::string& node, const std::string&) { ADD_FAILURE() << node; });
    }
    EXPECT_EQ(received, sent);
}

TEST(Lines, ThatAreCutOffOrTooLongCostOnlyTheirNode) {
    const std::string cut_off = to_lines("n1", std::string(5000, 'x')).substr(0, 1500);
    std::string too_long = to_lines("n2", "x");
    too_long.replace(too_long.find(' ') + 1, 2, "\x7f");

    std::vector<std::string> events;
    LineReader().feed(
        cut_off + to_lines("n3", "whole") + too_long + to_lines("n2", "more") + to_lines("n4", "also whole"),
        [&](const std::string& node, std::string_view message) {
            events.push_back(node + ": " + std::string(message));
        },
        [&](const std::string& node, const std::string& problem) {
            events.push_back(node + ": " + problem);
        });
    EXPECT_THAT(events, ElementsAre("n3: whole", ::testing::ContainsRegex("^n2: .* over the limit"),
                                    "n4: also whole"));
}

TEST(Missing, FoldsTheSameTroubleIntoOneLine) {
    Missing missing;
    for (Rank i = 1000; i > 0; --i)
        missing.add_node("n" + std::to_string(i), RankSet::only(i), "did not answer");
    ASSERT_EQ(missing.gaps().size(), 1);
    EXPECT_EQ(missing.gaps()[0].reason, "n[1-1000] did not answer");
    EXPECT_EQ(missing.gaps()[0].ranks.to_string(), "1-1000");
}

TEST(RemotePackets, ComeOutAsTheyWentIn) {
    const std::string wire = "+$OK#9a\x03%Stop:T05#99";
    PacketReader reader;
    std::string again;
    for (const char byte : wire) {
        reader.feed({&byte, 1});
        while (const auto packet = reader.next()) again += packet->to_wire();
    }
    EXPECT_EQ(again, wire);
}

TEST(RemotePackets, CarryBinaryData) {
    EXPECT_EQ(decode_binary("0* 1"), "00001");
    EXPECT_EQ(decode_binary(encode_binary("a$#*}b")), "a$#*}b");
}

}  // namespace
}  // namespace debugger_stop
