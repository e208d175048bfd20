#include "debugger_stop/model/python.hpp"

#include "debugger_stop/analysis/failed_collective.hpp"
#include "debugger_stop/inspect/python/layout.hpp"
#include "debugger_stop/inspect/python/line_table.hpp"
#include "debugger_stop/inspect/python/objects.hpp"
#include "tests/support/bare_memory.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

Frame python_frame(const std::string& function, const std::string& file, int line = 1) {
    return {function, file, line, std::string(python_module)};
}

TEST(PythonPlace, IsTheUsersInnermostFrameOrElseAPackages) {
    const std::string packages = "/env/lib/python3.12/site-packages/";
    std::vector stack{
        python_frame("<module>", "/env/bin/train"), python_frame("fit", packages + "trainer/loop.py"),
        python_frame("barrier", packages + "torch/distributed/distributed_c10d.py"), Frame{"poll"}};
    EXPECT_EQ(own_python_frame(stack), 1);
    stack.front().file = "/home/me/bin/train.py";
    EXPECT_EQ(own_python_frame(stack), 0);
    EXPECT_EQ(own_python_frame(std::span(stack).last(1)), std::nullopt);
}

TEST(PythonLayout, IsRefusedForAReleaseThatIsNotKnownOrHasNotStarted) {
    EXPECT_THAT(error_of([] { PythonLayout::of(3, 16, ""); }), HasSubstr("its Python is 3.16"));
    EXPECT_THAT(error_of([] { PythonLayout::of(3, 13, std::string(1024, '\0')); }),
                HasSubstr("still starting"));
}

TEST(PythonLines, AreNeverGuessedForAnInstructionThatHasNone) {
    // Two instructions on the next line, and then one on none.
    for (const auto& [minor, table] :
         {std::pair(10, std::string("\x04\x01\x02\x80")), std::pair(11, std::string("\xd9\0\0\xf8", 4))}) {
        EXPECT_EQ(python_line_at(minor, table, 7, 2), 8);
        EXPECT_EQ(python_line_at(minor, table, 7, 4), 0);
        EXPECT_EQ(python_line_at(minor, table, 7, 6), 0);
    }
}

/// Memory in which most words are small numbers, or point to other words.
class ScrambledImage final : public testing::BareMemory {
public:
    static constexpr Address start = 4096;
    static constexpr std::size_t word_count = 512;

    explicit ScrambledImage(std::mt19937& random) : words_(word_count) {
        for (Address& word : words_) {
            const std::array<Address, 4> choices{start + random() % word_count * 8,
                                                 start + random() % word_count * 8, random() % 40,
                                                 ~Address{random() % 256}};
            word = choices.at(random() % choices.size());
        }
    }

    std::string read(Address address, std::size_t size) const override {
        const std::string_view all(reinterpret_cast<const char*>(words_.data()), word_count * 8);
        return address - start < all.size() ? std::string(all.substr(address - start, size)) : "";
    }

private:
    std::vector<Address> words_;
};

TEST(PythonObjects, DamagedMemoryGivesAnErrorAndNeverAFrame) {
    auto random = seeded_random();
    for (int round = 0; round < 600; ++round) {
        const ScrambledImage image(random);
        const PythonLayout layout = PythonLayout::of(3, 8 + round % 5, "");
        PythonObjects objects(image, layout);
        const Address object = ScrambledImage::start + random() % ScrambledImage::word_count * 8;
        EXPECT_THAT(error_of([&] { objects.frame_at(object, 0); }), HasSubstr("damaged"));
        for (const std::string& error :
             {error_of([&] { objects.describe(object); }), error_of([&] { objects.item(object, "key"); }),
              error_of([&] { objects.attributes(object); })})
            EXPECT_THAT(error, ::testing::AnyOf("(no error)", HasSubstr("damaged")));
    }
}

/// Rank 0 has failed with this text in its fifth collective. `started` has how many each rank has begun.
Snapshot failure_of_rank_0(const std::string& text, const std::vector<std::uint64_t>& started) {
    const Frame place = python_frame("step", "train.py", 9);
    Snapshot snapshot{.rank_count = 3,
                      .crashes = {{.cause = "RuntimeError", .frames = {place}, .text = text}}};
    for (Rank rank = 0; rank < started.size(); ++rank) {
        Queues& queues = snapshot.activities.ranks.emplace_back(RankActivity{rank}).queues;
        queues.are_recorded = true;
        queues.communicators.push_back(
            {.size = 3,
             .collectives = started[rank],
             .latest_collectives = {3, {"all_reduce", -1, snapshot.activities.places.add(place)}}});
    }
    return snapshot;
}

TEST(FailedCollective, IsTheFirstThatARankHasNotStarted) {
    const auto failed = find_failed_collective(failure_of_rank_0("gloo/pair.cc: Timed out", {5, 5, 3}));
    ASSERT_TRUE(failed);
    EXPECT_EQ(failed->absent.to_string(), "2");
    EXPECT_EQ(failed->number, 4);
    // One whose ring has no entry of the group is late only for the one that has failed.
    EXPECT_EQ(find_failed_collective(failure_of_rank_0("gloo/pair.cc: Timed out", {5, 5, 0})).value().number,
              5);
}

TEST(FailedCollective, BlamesNobodyForAnotherErrorOrForSilence) {
    EXPECT_FALSE(find_failed_collective(failure_of_rank_0("set NCCL_TIMEOUT", {5, 5, 3})));
    Snapshot snapshot = failure_of_rank_0("gloo/pair.cc: Timed out", {5, 5});
    EXPECT_FALSE(find_failed_collective(snapshot));
    snapshot.exited = RankSet::only(2);
    EXPECT_EQ(find_failed_collective(snapshot).value().number, 5);
}

}  // namespace
}  // namespace debugger_stop
