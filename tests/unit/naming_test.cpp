#include "debugger_stop/model/naming.hpp"

#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

Frame at(const std::string& file, Address address, bool node_has_dwarf = true) {
    return {.module = file, .code = CodeAddress{"id of " + file, address, node_has_dwarf}};
}

FileNames names_for(const FileAddresses& file, bool is_complete = true) {
    FileNames names{file.path, file.identity, {}, is_complete};
    for (const Address address : file.addresses)
        names.names.push_back({address, {{"outer", "a.c", 1}, {"inlined", "a.h", 2}}});
    return names;
}

TEST(Naming, AsksOneReaderForEachFileHoweverManyNodesHaveIt) {
    Naming naming;
    for (Naming::Reader node = 0; node < 1000; ++node)
        naming.want(std::vector{at("app", node % 3), at(node == 7 ? "odd" : "app", 1)}, node);
    const auto questions = naming.take_questions();
    ASSERT_EQ(questions.size(), 2);
    ASSERT_EQ(questions.at(0).size(), 1);
    EXPECT_THAT(questions.at(0)[0].addresses, ElementsAre(0, 1, 2));
    EXPECT_EQ(questions.at(7).at(0).path, "odd");

    for (const auto& [reader, files] : questions) naming.learn(reader, {{names_for(files[0])}});
    EXPECT_FALSE(naming.awaits_answers());
    EXPECT_THAT(naming.take_questions(), IsEmpty());
    EXPECT_THAT(naming.named(std::vector{Frame::remark("kept"), at("app", 2)}),
                ElementsAre(Frame::remark("kept"), Frame{"outer", "a.c", 1, "app"},
                            Frame{"inlined", "a.h", 2, "app"}));
}

TEST(Naming, TurnsToANodeOnlyIfThatHasWhatTheFirstChoiceLacks) {
    for (const auto& [is_complete, node_has_dwarf] : {std::pair(true, true), {false, true}, {false, false}}) {
        Naming naming(9);
        naming.want(std::vector{at("app", 1, node_has_dwarf)}, 0);
        naming.learn(9, {{names_for(naming.take_questions().at(9).at(0), is_complete)}});
        EXPECT_EQ(naming.take_questions().contains(0), !is_complete && node_has_dwarf);
        naming.lose(0, "it is down");
        EXPECT_THAT(naming.unread_files(), IsEmpty());
        EXPECT_EQ(naming.named(std::vector{at("app", 1)}).front().function, "outer");
    }
}

TEST(Naming, ShowsTheAddressAndSaysWhyIfNoReaderCouldReadTheFile) {
    Naming naming;
    for (const Naming::Reader node : {0, 1}) naming.want(std::vector{at("app", 0x10)}, node);
    naming.lose(naming.take_questions().begin()->first, "it is down");
    const FileAddresses file = naming.take_questions().at(1).at(0);
    naming.learn(1, {{{file.path, file.identity, {}, true, "it has been deleted"}}});
    EXPECT_THAT(naming.take_questions(), IsEmpty());
    EXPECT_EQ(naming.named(std::vector{at("app", 0x10)}).front().function, "0x10");
    EXPECT_EQ(naming.unread_files().at(0).reason, "it has been deleted");
}

TEST(Naming, MergesTheStacksThatAreOnTheSameLines) {
    StackMerger merger;
    for (const Rank rank : {0, 1}) merger.add({rank}, true, {merger.intern(at("app", rank))});
    Naming naming;
    naming.want(merger.result().frames, 0);
    naming.learn(0, {{names_for(naming.take_questions().at(0).at(0))}});
    const StackSet named = naming.named(merger.result());
    ASSERT_EQ(named.stacks.size(), 1);
    EXPECT_EQ(named.stacks[0].ranks.to_string(), "0-1");
    EXPECT_EQ(named.stacks[0].frames.size(), 2);
}

}  // namespace

}  // namespace debugger_stop
