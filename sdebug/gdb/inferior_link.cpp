#include "sdebug/gdb/inferior_link.hpp"

#include <csignal>
#include <utility>

#include <fmt/format.h>

#include "debugger_stop/os/memory.hpp"
#include "sdebug/gdb/rank_register.hpp"

namespace debugger_stop {
namespace {

/// A CrashSite has only the signal's number. SI_KERNEL is the code that promises no address and no sender.
std::string describe_signal(int signal) {
    siginfo_t info{};
    info.si_signo = signal;
    info.si_code = SI_KERNEL;
    return std::string(bytes_of(info));
}

}  // namespace

InferiorLink::InferiorLink(Debuggee debuggee, Options options, LibraryLocator::Links links)
    : debuggee_(std::move(debuggee)),
      prefer_local_files_(options.prefer_local_files),
      other_stops_(options.is_one_of_several ? OtherStops::to_hold : OtherStops::passed),
      links_(std::move(links)),
      object_([this](const Packet& packet) { locator_.from_server(packet); },
              std::bind_front(&InferiorLink::to_server, this)),
      locator_({links_.to_gdb, std::bind_front(&InferiorLink::to_server, this), links_.ask_identities}) {
    // Whatever gdb chooses: gdbserver could not take two requests at once while it expects acknowledgements.
    links_.to_server({.body = "QStartNoAckMode"});
    ++unwanted_replies_;
}

void InferiorLink::from_gdb(Packet packet) {
    if (packet.kind == Packet::Kind::interrupt) links_.to_server(packet);
    if (packet.kind != Packet::Kind::message) return;
    if (gdb_wants_acks_) links_.to_gdb({Packet::Kind::ack});
    if (packet.is("QNonStop:")) is_non_stop_ = packet.is("QNonStop:1");
    if (packet.is("vCont;") && !packet.is("vCont;t")) debuggee_.crash.reset();
    if (packet.is("vCont;")) release_other_stops(packet);
    if (packet.is("Z")) substitute_rank_register(packet, debuggee_.member.rank);

    if (const std::optional<Packet> reply = answer(packet)) return links_.to_gdb(*reply);
    if (packet.is("qXfer:features:read:target.xml:")) return object_.from_gdb(packet);
    if (packet.is("qXfer:siginfo:read:") && has_selected_crash())
        return object_.serve(packet, describe_signal(debuggee_.crash->signal));
    prefer_local_files_ ? locator_.from_gdb(packet) : to_server(packet);
}

std::optional<Packet> InferiorLink::answer(const Packet& request) {
    if (request.is("QStartNoAckMode")) {
        gdb_wants_acks_ = false;
        return Packet{.body = "OK"};
    }
    if (request.is("Hg")) {
        selected_thread_ = request.body.substr(2);
        has_selected_debuggee_ = selects_process(request, debuggee_.pid);
        unsent_selection_ = request;
        return Packet{.body = "OK"};
    }
    if (request.is("vStopped") && other_stops_ == OtherStops::to_hold) {
        other_stops_ = OtherStops::held;
        return Packet{.body = "OK"};
    }
    if (auto reply = access_rank_register(request, debuggee_.member.rank)) return reply;
    if (!has_selected_debuggee_) return std::nullopt;
    if (!request.is("qSymbol:")) return memory_.answer(request);
    return lookups_.answer(request, [this](const Packet& opening) {
        to_server(opening);
        ++unwanted_replies_;
    });
}

bool InferiorLink::has_selected_crash() const {
    const auto& crash = debuggee_.crash;
    return crash && crash->signal != 0 && selected_thread_.ends_with(fmt::format(".{:x}", crash->thread));
}

void InferiorLink::release_other_stops(const Packet& resumption) {
    const bool is_of_attach = resumption.is("vCont;t:") && resumption.body.ends_with("-1");
    if (other_stops_ != OtherStops::held || is_of_attach) return;
    other_stops_ = OtherStops::asked_for;
    to_server({.body = "vStopped"});
}

void InferiorLink::to_server(const Packet& packet) {
    if (const std::optional<Packet> selection = std::exchange(unsent_selection_, {})) {
        ++unwanted_replies_;
        links_.to_server(*selection);
    }
    links_.to_server(packet);
}

void InferiorLink::from_server(const Packet& packet) {
    if (packet.kind == Packet::Kind::ack || packet.kind == Packet::Kind::nak) return;
    if (packet.kind == Packet::Kind::message) {
        if (unwanted_replies_ > 0) {
            --unwanted_replies_;
            return;
        }
        if (other_stops_ == OtherStops::asked_for) {
            other_stops_ = OtherStops::passed;
            if (!packet.is("OK")) links_.to_gdb({Packet::Kind::notification, "Stop:" + packet.body});
            return;
        }
        // In all-stop mode, a stop selects its thread.
        if (const auto stop = stop_in(packet); stop && !is_non_stop_)
            selected_thread_ = stop_field(*stop, "thread").value_or("");
    }
    memory_.from_server(packet);
    lookups_.from_server(packet);
    if (!object_.from_server(packet)) return;
    describe_rank_register(object_.contents);
    object_.answer();
}

}  // namespace debugger_stop
