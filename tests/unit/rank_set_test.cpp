#include "debugger_stop/base/rank_set.hpp"

#include <set>

#include "debugger_stop/base/packed_rank_set.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

TEST(RankSet, ReadsListsAsPeopleTypeThem) {
    for (const char* text :
         {"0,3,8-15", "[0,3,8-15]", " 8 - 15, 3 0 ", "3,0,8-12,10-15,3,", "[0],[3],[08-15]"}) {
        EXPECT_EQ(RankSet::parse(text).to_string(), "0,3,8-15") << text;
    }
}

TEST(RankSet, NamesThePartThatIsWrong) {
    EXPECT_THAT(error_of([] { RankSet::parse("1,x,3"); }), HasSubstr("'x' is not a rank"));
    EXPECT_THAT(error_of([] { RankSet::parse("5-2"); }), HasSubstr("'5-2' runs backwards"));
    EXPECT_THAT(error_of([] { RankSet::parse("[ ]"); }), HasSubstr("empty"));
    for (const char* text : {"-1", "1-", "1-2-3", "2147483648", "99999999999999999999", "1.5", "0x10"}) {
        EXPECT_THAT(error_of([&] { RankSet::parse(text); }), HasSubstr("is not a rank")) << text;
    }
}

TEST(RankSet, HoldsAHugeRangeAsOne) { EXPECT_EQ(RankSet::parse("0-2147483647").size(), 2147483648U); }

TEST(RankSet, StaysShortInMessages) {
    EXPECT_EQ(RankSet::parse("4").described(), "rank 4");
    EXPECT_EQ(RankSet::parse("0 2 4 6 8 10 12 14 16 18").described(), "ranks 0,2,4,6,8,10,12,14,...");
}

TEST(RankSet, AgreesWithAPlainSet) {
    auto random = seeded_random();
    const auto draw = [&](std::set<Rank>& plain) {
        RankSet ranks;
        for (unsigned n = random() % 12; n > 0; --n) {
            const Rank first = random() % 60;
            const Rank last = first + random() % 5;
            ranks.insert(RankSet::Range{first, last});
            for (Rank rank = first; rank <= last; ++rank) plain.insert(rank);
        }
        return ranks;
    };
    for (int round = 0; round < 1000; ++round) {
        std::set<Rank> in_a;
        std::set<Rank> in_b;
        const RankSet a = draw(in_a);
        const RankSet b = draw(in_b);
        RankSet both = a;
        both.insert(b);
        ASSERT_EQ(a.to_vector(), std::vector(in_a.begin(), in_a.end()));
        ASSERT_TRUE(a.empty() || RankSet::parse(a.to_string()) == a);
        for (Rank rank = 0; rank < 66; ++rank) {
            ASSERT_EQ(both.contains(rank), in_a.contains(rank) || in_b.contains(rank));
            ASSERT_EQ(a.without(b).contains(rank), in_a.contains(rank) && !in_b.contains(rank));
            ASSERT_EQ(a.common(b).contains(rank), in_a.contains(rank) && in_b.contains(rank));
        }
    }
}

TEST(PackedRankSet, GivesBackAnySetAndKeepsAStridedOneInOneRun) {
    auto random = seeded_random();
    for (int round = 0; round < 300; ++round) {
        RankSet ranks;
        for (Rank rank = 0; rank < 60; ++rank) {
            if (random() % 8 == 0 || rank % (round % 5 + 2) == 0) ranks.insert(rank);
        }
        const PackedRankSet packed = PackedRankSet::of(ranks);
        ASSERT_TRUE(packed.is_valid());
        ASSERT_EQ(packed.unpack(), ranks) << ranks.to_string();
    }
    EXPECT_EQ(PackedRankSet::of(RankSet::parse("3-4,13-14,23-24,33-34")).runs.size(), 1);
}

}  // namespace
}  // namespace debugger_stop
