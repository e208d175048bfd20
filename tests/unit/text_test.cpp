#include "debugger_stop/base/text.hpp"

#include "debugger_stop/formats/json.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

TEST(Printable, KeepsOrdinaryText) { EXPECT_EQ(printable("/home/é/计算 🙂"), "/home/é/计算 🙂"); }

TEST(Printable, DisarmsWhatATerminalWouldObey) {
    EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
    EXPECT_EQ(printable("\xc0\x9b|\xe2\x82"), "\\xc0\\x9b|\\xe2\\x82");
}

TEST(JsonString, SurvivesAnyBytes) { EXPECT_EQ(json_string("a\"\n\xff"), "\"a\\\"\\n\\ufffd\""); }

}  // namespace
}  // namespace debugger_stop
