#pragma once

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {

/// Runs `script` in an HTML page, in Chromium, and returns as JSON what it passes to report().
inline std::string in_chromium(const std::string& page, const std::string& script) {
    write_file("script.html", R"(<script>{
        const all = (selector) => [...document.querySelectorAll(selector)];
        const boxes = () => all('.frame');
        const report = (...values) => document.body.append('\nREPORT' + JSON.stringify(values) + '\n');)" +
                                  script + "}</script>");
    return captured(
        output_of(fmt::format("cat {} script.html >shown.html; chromium --headless --no-sandbox "
                              "--disable-gpu --disable-background-networking --no-first-run "
                              "--user-data-dir=$PWD/browser --dump-dom file://$PWD/shown.html | grep ^REPORT",
                              page)),
        "^REPORT(.*)$");
}

}  // namespace debugger_stop::testing
