#include "sdebug/agent/gdb/packet_filter.hpp"

#include <csignal>

#include "debugger_stop/base/text.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

/// Each call returns what the filter has done in answer.
class Conversation {
public:
    explicit Conversation(PacketFilter::Debuggee debuggee = {.pid = 0x2a})
        : filter(debuggee,
                 {.to_gdb = [this](const std::string& bytes) { log("gdb", bytes); },
                  .to_server = [this](const std::string& bytes) { log("server", bytes); },
                  .close_server_input = [this] { effects_.emplace_back("close"); },
                  .signal_debuggee =
                      [this](int signal) { return !effects_.emplace_back(signal_name(signal)).empty(); },
                  .note_breakpoint =
                      [this](const Packet& packet) { effects_.push_back("note " + packet.body); }}) {}

    std::vector<std::string> gdb(const std::string& body) {
        filter.from_gdb(body == "^C" ? Packet{Packet::Kind::interrupt} : Packet{.body = body});
        return std::exchange(effects_, {});
    }

    std::vector<std::string> server(const std::string& body) {
        filter.from_server({.body = body});
        return std::exchange(effects_, {});
    }

    std::vector<std::string> end() {
        filter.end();
        return std::exchange(effects_, {});
    }

    PacketFilter filter;

private:
    void log(const std::string& receiver, const std::string& bytes) {
        PacketReader reader;
        reader.feed(bytes);
        while (const auto packet = reader.next()) {
            if (packet->kind == Packet::Kind::message) effects_.push_back(receiver + " " + packet->body);
        }
    }

    std::vector<std::string> effects_;
};

TEST(PacketFilter, HidesTheStopThatARankWasInAndTheSigcontThatEndsIt) {
    Conversation talk({.pid = 0x2a, .is_stopped = true});
    EXPECT_THAT(talk.server("T11thread:p2a.2a;"), ElementsAre("gdb T00thread:p2a.2a;"));
    EXPECT_THAT(talk.gdb("vCont;c"), ElementsAre("SIGCONT", "server vCont;c"));
    EXPECT_THAT(talk.server("T13thread:p2a.2a;"), ElementsAre("server vCont;c"));
    EXPECT_THAT(talk.server("T05thread:p2a.2a;"), ElementsAre("gdb T05thread:p2a.2a;"));
    talk.gdb("vCont;c");
    EXPECT_THAT(talk.server("T13thread:p2a.2a;"),
                ElementsAre("gdb T13thread:p2a.2a;"));  // The program's own.
}

TEST(PacketFilter, InterruptsWithSigstopAndShowsItAsSigint) {
    Conversation talk;
    talk.gdb("vCont;c");
    EXPECT_THAT(talk.gdb("^C"), ElementsAre("SIGSTOP"));
    EXPECT_TRUE(talk.filter.needs_sigcont(false));
    EXPECT_THAT(talk.server("T11thread:p2a.2a;"), ElementsAre("gdb T02thread:p2a.2a;"));
    EXPECT_FALSE(talk.filter.needs_sigcont(false));
}

TEST(PacketFilter, StopsARunningRankAndTakesItsBreakpointsOutBeforeGdbserverDetaches) {
    Conversation talk;
    EXPECT_THAT(talk.gdb("Z0,1000,1;X2,2200"),
                ElementsAre("note Z0,1000,1;X2,2200", "server Z0,1000,1;X2,2200"));
    for (const char* packet : {"Z0,2000,1", "z0,2000,1", "vCont;c"}) talk.gdb(packet);
    EXPECT_THAT(talk.end(), ElementsAre("SIGSTOP"));
    EXPECT_THAT(talk.gdb("Z0,3000,1"), IsEmpty());
    EXPECT_THAT(talk.server("T11thread:p2a.2a;"), ElementsAre("server z0,1000,1", "close"));
    EXPECT_THAT(talk.server("OK"), IsEmpty());
}

TEST(PacketFilter, KeepsABreakpointThatGdbRemovesFromAChildAndForgetsAllAtAnExec) {
    Conversation forked;
    for (const char* packet : {"Z0,1000,1", "Hgp2b.2b", "z0,1000,1"}) forked.gdb(packet);
    EXPECT_THAT(forked.end(), ElementsAre("server z0,1000,1", "close"));

    Conversation replaced;
    replaced.gdb("Z0,1000,1");
    replaced.server("T05exec:2f78;thread:p2a.2a;");
    EXPECT_THAT(replaced.end(), ElementsAre("close"));
}

TEST(PacketFilter, FinishesASymbolLookupInPlaceOfAGdbThatHasGone) {
    Conversation talk;
    talk.gdb("Z0,1000,1");
    talk.gdb("qSymbol::");
    talk.server("qSymbol:61");
    EXPECT_THAT(talk.end(), ElementsAre("server qSymbol::61"));
    EXPECT_THAT(talk.server("qSymbol:62"), ElementsAre("server qSymbol::62"));
    EXPECT_THAT(talk.server("OK"), ElementsAre("server z0,1000,1", "close"));
}

TEST(PacketFilter, NeverPassesAKillOn) {
    EXPECT_THAT(Conversation().gdb("vKill;2a"), ElementsAre("gdb E01"));
    EXPECT_THAT(Conversation({.kill_means_detach = true}).gdb("vKill;2a"), ElementsAre("gdb OK", "close"));
    EXPECT_THAT(Conversation().gdb("QProgramSignals:0;b;c;11;12;"),
                ElementsAre("server QProgramSignals:0;c;12;"));
}

TEST(PacketFilter, LeavesACrashedRankStoppedUnlessGdbResumesIt) {
    Conversation looked_at({.is_stopped = true, .keeps_stop = true});
    EXPECT_THAT(looked_at.gdb("D;2a"), ElementsAre("server D;2a"));
    EXPECT_FALSE(looked_at.filter.needs_sigcont(true));

    Conversation resumed({.is_stopped = true, .keeps_stop = true});
    resumed.gdb("vCont;c");
    EXPECT_TRUE(resumed.filter.needs_sigcont(true));
}

}  // namespace

}  // namespace debugger_stop
