#include "coordinator/coordinator.hpp"

#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/socket.hpp"
#include "debugger_stop/protocol/local.hpp"
#include "debugger_stop/protocol/start_helper.hpp"
#include "debugger_stop/protocol/stepd.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

void continue_if_stopped(const Process& process) {
    if (process.state() == ProcessState::stopped) process.signal(SIGCONT);
}

Coordinator::Coordinator(Settings settings, StepId step, const Process& followed, Fd ready)
    : settings_(std::move(settings)),
      followed_(followed),
      ready_(std::move(ready)),
      local_listener_(listen_as_coordinator(followed.pid())),
      local_watch_(loop_, local_listener_.get(), [this] { give_contact(); }) {
    own_helper_ = connect(start_unprivileged_helper(step, followed.pid()));
    const char* node = std::getenv("SLURMD_NODENAME");
    // Nobody else can be at either end of a socket pair, so its token is blank.
    admit(own_helper_, {.node = node != nullptr ? node : host_name(), .step = step, .pids = {followed.pid()}},
          view(Contact::Token{}));
}

void Coordinator::run() {
    while (!links_.empty()) {
        try {
            loop_.run();
        } catch (const std::exception& error) {
            host::complain(error.what());
            if (listener_) listener_->close();
        }
    }
    launches_.flush();
}

void Coordinator::give_contact() {
    const Fd srun = accept_from(local_listener_);
    if (!peer_is_same_user(srun)) return;
    if (!listener_) listener_.emplace(loop_).start([this](Fd socket) { connect(std::move(socket)); });
    const Contact contact = listener_->contact_for(settings_);
    stepd::send_all(srun.get(), &contact);
}

Coordinator::HelperId Coordinator::connect(Fd socket) {
    const HelperId helper = next_helper_++;
    links_[helper].channel.emplace(loop_, std::move(socket),
                                   std::bind_front(&Coordinator::receive, this, helper),
                                   [this, helper](const std::string&) { disconnect(helper, false); });
    return helper;
}

void Coordinator::receive(HelperId helper, HelperMessage message) {
    const std::optional<Hello>& from = links_.at(helper).hello;
    const bool is_greeting =
        std::holds_alternative<Hello>(message) || std::holds_alternative<Refusal>(message);
    if (is_greeting == from.has_value()) return disconnect(helper, false);
    std::visit(
        Overloaded{
            [&](Hello& hello) { admit(helper, std::move(hello), view(listener_->contact().starter_token)); },
            [](const Refusal& refusal) {
                host::complain(fmt::format("on {} {}", refusal.node, refusal.problem));
            },
            [&](LaunchNews& news) {
                news.launch.empty() ? handle_task_news(helper, news.news)
                                    : launches_.handle(helper, *from, std::move(news));
            },
            [&](const Finished&) { disconnect(helper, true); },
            [](const auto&) {},
        },
        message);
}

void Coordinator::admit(HelperId helper, Hello hello, std::string_view token) {
    if (hello.version != starter_protocol_version) {
        host::complain(fmt::format("{} has another release of debugger-stop; install the same on all hosts",
                                   hello.node));
        return disconnect(helper, false);
    }
    Plan plan = settings_.plan(token);
    plan.ranks = RankSet::first(hello.pids.size()).to_vector();
    plan.launchers = Launchers::are_all;
    links_.at(helper).hello = std::move(hello);
    send(helper, plan);
    // Whatever a debugger leaves stopped there has the timeout too.
    send(helper, LaunchOrder{Published{settings_.timeout}});
}

void Coordinator::handle_task_news(HelperId helper, const RankNews& news) {
    if (helper == own_helper_ && std::holds_alternative<Report>(news)) ready_ = {};
    const auto* notice = std::get_if<Notice>(&news);
    if (notice != nullptr && complaints_.insert(notice->text).second)
        host::complain(fmt::format("on {} {}", links_.at(helper).hello->node, notice->text));
}

void Coordinator::disconnect(HelperId helper, bool has_finished) {
    if (helper == own_helper_ && !has_finished) {
        continue_if_stopped(followed_);
        host::complain("the helper on " + host_name() + " died, so no further rank is watched there");
    }
    launches_.leave(helper, has_finished);
    links_.erase(helper);
    if (links_.empty()) loop_.stop();
}

void Coordinator::send(HelperId helper, const StarterMessage& message) {
    if (const auto link = links_.find(helper); link != links_.end()) link->second.channel->send(message);
}

}  // namespace debugger_stop
