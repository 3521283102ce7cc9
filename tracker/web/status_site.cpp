#include "tracker/web/status_site.h"

#include "tracker/status_json.h"
#include "tracker/web/metrics.h"
#include "tracker/web/page.h"

namespace hone::web {
namespace {

constexpr rpc::Duration snapshot_interval{500};

Resource fixed(std::string_view type, std::string_view text) {
  return {type, std::make_shared<std::string>(text)};
}

}  // namespace

StatusSite::StatusSite(rpc::EventLoop& loop, const WebAddress& address,
                       const std::function<FleetStatus()>& look)
    : snapshot_(std::make_shared<FleetStatus>(look())),
      json_{status_json},
      metrics_{metrics_text},
      server_(address, [this](std::string_view path) { return find(path); }) {
  loop.on_tick([this, look] {
    if (rpc::Clock::now() - looked_at_ < snapshot_interval) return;
    looked_at_ = rpc::Clock::now();
    std::shared_ptr<const FleetStatus> next = std::make_shared<FleetStatus>(look());
    const std::scoped_lock lock(mutex_);
    snapshot_.swap(next);
  });
}

std::optional<Resource> StatusSite::find(std::string_view path) {
  if (path == "/") return fixed("text/html; charset=utf-8", page_markup);
  if (path == "/page.css") return fixed("text/css; charset=utf-8", page_style);
  if (path == "/page.js") return fixed("text/javascript; charset=utf-8", page_script);
  if (path == "/status.json") return Resource{"application/json", latest(json_)};
  if (path == "/metrics")
    return Resource{"text/plain; version=0.0.4; charset=utf-8", latest(metrics_)};
  return std::nullopt;
}

std::shared_ptr<const std::string> StatusSite::latest(Rendering& rendering) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const FleetStatus> snapshot = snapshot_;
  lock.unlock();
  if (snapshot != rendering.source) {
    rendering.text = std::make_shared<std::string>(rendering.render(*snapshot));
    rendering.source = std::move(snapshot);
  }
  return rendering.text;
}

}  // namespace hone::web
