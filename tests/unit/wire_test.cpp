#include "debugger_stop/os/frames.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

TEST(Wire, CarriesPathsThatAreNotUtf8) {
    const Report sent{{{7, 4242, ProcessState::stopped, "/caf\xe9", 0}}};
    const auto received = std::get<Report>(
        std::get<LaunchNews>(decode<HelperMessage>(encode<HelperMessage>(LaunchNews{sent}))).news);
    ASSERT_EQ(received.ranks.size(), 1);
    EXPECT_EQ(received.ranks[0].executable, "/caf\xe9");
    EXPECT_EQ(received.ranks[0].pid, 4242);
}

TEST(Wire, RefusesEveryTruncation) {
    const std::string whole = encode<StarterMessage>(Plan{"token", {1, 2, 300}, RankSet::parse("1-2")});
    for (std::size_t size = 0; size < whole.size(); ++size) {
        EXPECT_THAT(error_of([&] { decode<StarterMessage>(whole.substr(0, size)); }), HasSubstr("malformed"));
    }
}

TEST(Wire, RefusesDeepNestingWithoutRunningOutOfStack) {
    EXPECT_THAT(error_of([] { decode<HelperMessage>(std::string(1 << 22, '\x91')); }),
                HasSubstr("nested too deeply"));
}

TEST(Frames, ComeOutWholeHoweverTheBytesAreCut) {
    auto random = seeded_random();
    const std::vector<std::string> sent{"a", "", std::string(5000, 'b'), "c"};
    std::string bytes;
    for (const std::string& payload : sent) bytes += frame(payload);
    for (int round = 0; round < 100; ++round) {
        FrameReader reader;
        std::vector<std::string> received;
        for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
            size = 1 + random() % (round + 1);
            reader.feed(std::string_view(bytes).substr(at, size));
            while (const auto payload = reader.next()) received.push_back(*payload);
        }
        ASSERT_EQ(received, sent);
    }
}

TEST(Frames, AreRefusedByTheirLengthAlone) {
    FrameReader reader;
    reader.feed("\xff\xff\xff\xff");
    EXPECT_THAT(error_of([&] { reader.next(); }), HasSubstr("over the limit"));
}

}  // namespace
}  // namespace debugger_stop
