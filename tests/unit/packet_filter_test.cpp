#include "sdebug/agent/gdb/packet_filter.hpp"

#include <csignal>

#include "debugger_stop/base/text.hpp"
#include "sdebug/agent/gdb/library_events.hpp"
#include "sdebug/gdb/inferior_link.hpp"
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

/// The same for the other stations between gdb and gdbserver. A body that starts with % is a notification.
template <typename Station>
class Relay : public ::testing::Test {
public:
    std::vector<std::string> gdb(const std::string& body) {
        station->from_gdb({.body = body});
        return std::exchange(sent_, {});
    }

    std::vector<std::string> server(const std::string& body) {
        station->from_server(body.starts_with('%') ? Packet{Packet::Kind::notification, body.substr(1)}
                                                   : Packet{.body = body});
        return std::exchange(sent_, {});
    }

    void exchange(const std::string& request, const std::string& reply = "OK") {
        gdb(request);
        server(reply);
    }

    SendPacket to(const std::string& receiver) {
        return [=, this](const Packet& packet) {
            if (packet.kind == Packet::Kind::message) sent_.push_back(receiver + " " + packet.body);
            if (packet.kind == Packet::Kind::notification) sent_.push_back(receiver + " %" + packet.body);
        };
    }

    std::optional<Station> station;

private:
    std::vector<std::string> sent_;
};

class LoaderHits : public Relay<LibraryEvents> {
protected:
    LoaderHits() {
        station.emplace(0x2a, LibraryEvents::Effects{to("gdb"), to("server"), [this] { return loader; },
                                                     [] { return "10-20"; }});
        for (const char* request : {"QStartNoAckMode", "Z0,1060,1", "vCont;c"}) exchange(request);
    }

    /// Returns what follows the step, once the breakpoint is back.
    std::vector<std::string> step_until(const std::string& stop) {
        EXPECT_THAT(server("OK"), ElementsAre("server z0,1060,1", "server vCont;s:p2a.2a"));
        server("OK");
        server("OK");
        EXPECT_THAT(server(stop), ElementsAre("server Z0,1060,1"));
        return server("OK");
    }

    LibraryEvents::Loader loader{0x1060, true};
    const std::string hit = "%Stop:T05swbreak:;10:6010000000000000;thread:p2a.2a;";
    const std::string stepped = "T0510:0020000000000000;thread:p2a.2a;";
    const std::string other = "T0b10:0030000000000000;thread:p2a.2b;";
};

TEST_F(LoaderHits, BecomeALibraryEventWhileGdbsRequestsWait) {
    gdb("m10,1");
    EXPECT_THAT(server(hit), ElementsAre());
    EXPECT_THAT(server("55"), ElementsAre("gdb 55", "server vStopped"));
    EXPECT_THAT(gdb("vCont;t:p2a.2a"), ElementsAre());
    EXPECT_THAT(step_until("%Stop:" + stepped),
                ElementsAre("gdb %Stop:" + stepped + "library:10-20;", "server vCont;t:p2a.2a"));
}

TEST_F(LoaderHits, AreHiddenWhileTheListOfLibrariesIsIncomplete) {
    loader.is_consistent = false;
    server(hit);
    EXPECT_THAT(step_until("%Stop:" + stepped), ElementsAre("server vStopped"));
    EXPECT_THAT(server("OK"), ElementsAre("server vCont;c:p2a.2a"));
    EXPECT_THAT(server("OK"), ElementsAre());
}

TEST_F(LoaderHits, LoseNoStopOfAnotherThread) {
    server(hit);
    EXPECT_THAT(server(other), ElementsAre("server vCont;c:p2a.2a"));
    EXPECT_THAT(server("OK"), ElementsAre("gdb %Stop:" + other));

    server(hit);
    EXPECT_THAT(step_until("%Stop:" + other), ElementsAre("gdb %Stop:" + other));
    gdb("vStopped");
    EXPECT_THAT(server(stepped), ElementsAre("gdb " + stepped + "library:10-20;"));
}

TEST_F(LoaderHits, GoToGdbIfItStepsOrStopsTheThreadOrHasACondition) {
    for (const char* request : {"vCont;s:p2a.2a;c", "vCont;t:p2a.2a", "vCont;t:p2a.-1"}) {
        exchange(request);
        EXPECT_THAT(server(hit), ElementsAre("gdb " + hit)) << request;
    }
    exchange("vCont;c");
    exchange("Z0,1060,1;X3,220127");
    EXPECT_THAT(server(hit), ElementsAre("gdb " + hit));
}

class OwnGdb : public Relay<InferiorLink> {
protected:
    OwnGdb() { connect(17); }

    void connect(Rank rank) {
        station.emplace(Debuggee{{rank}, 0x2a}, InferiorLink::Options{.is_one_of_several = true},
                        LibraryLocator::Links{to("gdb"), to("server")});
        server("OK");
    }
};

TEST_F(OwnGdb, GdbserverNeverHearsOfTheRanksRegister) {
    EXPECT_THAT(gdb("p7000"), ElementsAre("gdb 11000000"));
    // The first 267000 is part of a constant.
    EXPECT_THAT(gdb("Z0,10,1;Xa,24002670002670001327X4,26700027"),
                ElementsAre("server Z0,10,1;Xa,24002670002300111327X4,23001127"));
    connect(70000);
    EXPECT_THAT(gdb("Z0,10,1;X4,26700027"), ElementsAre("server Z0,10,1"));
}

TEST_F(OwnGdb, HearsOfTheOtherThreadsStopsOnlyWhenItAsksForThem) {
    EXPECT_THAT(server("%Stop:T00thread:p2a.2a;"), ElementsAre("gdb %Stop:T00thread:p2a.2a;"));
    EXPECT_THAT(gdb("vStopped"), ElementsAre("gdb OK"));
    exchange("vCont;t:p2a.-1");
    EXPECT_THAT(gdb("vCont;t:p2a.2b"), ElementsAre("server vStopped", "server vCont;t:p2a.2b"));
    EXPECT_THAT(server("T00thread:p2a.2b;"), ElementsAre("gdb %Stop:T00thread:p2a.2b;"));
    EXPECT_THAT(server("OK"), ElementsAre("gdb OK"));
    EXPECT_THAT(gdb("vStopped"), ElementsAre("server vStopped"));
}

TEST_F(OwnGdb, ReadsConstantMemoryOnceUntilItMayHaveChanged) {
    const std::string event = "%Stop:T05thread:p2a.2a;library:10-20;";
    const std::vector<std::function<void()>> changes{
        [&] { exchange("X10,1:a"); }, [&] { server("%Stop:T05thread:p2a.2a;"); },
        [&] { server("%Stop:T05thread:p2a.2a;library:30-40;"); }};
    server(event);
    exchange("m10,1", "55");
    for (const auto& change : changes) {
        server(event);
        EXPECT_THAT(gdb("m10,1"), ElementsAre("gdb 55"));
        change();
        server(event);
        EXPECT_THAT(gdb("m10,1"), ElementsAre("server m10,1"));
        server("55");
    }
    exchange("m1f,2", "5555");
    EXPECT_THAT(gdb("m1f,2"), ElementsAre("server m1f,2"));
}

TEST_F(OwnGdb, AsksGdbserversOneQuestionItselfUntilGdbKnowsTheAnswer) {
    exchange("qSymbol::", "qSymbol:61");
    exchange("qSymbol::61");
    EXPECT_THAT(gdb("qSymbol::"), ElementsAre("gdb qSymbol:61"));
    EXPECT_THAT(gdb("qSymbol::61"), ElementsAre("gdb OK"));

    EXPECT_THAT(gdb("Hgp2a.2b"), ElementsAre("gdb OK"));
    gdb("qSymbol::");
    EXPECT_THAT(gdb("qSymbol:10:61"),
                ElementsAre("server Hgp2a.2b", "server qSymbol::", "server qSymbol:10:61"));
    EXPECT_THAT(server("OK"), ElementsAre());
    EXPECT_THAT(server("qSymbol:61"), ElementsAre());
    EXPECT_THAT(server("qSymbol:62"), ElementsAre("gdb qSymbol:62"));
}

}  // namespace

}  // namespace debugger_stop
