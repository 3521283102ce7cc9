#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "rpc/clock.h"
#include "rpc/event_loop.h"
#include "tracker/fleet_status.h"
#include "tracker/web/http_server.h"

namespace hone::web {

/// Serves the status page and the metrics. The loop only takes a snapshot twice a second. Requests
/// are answered from the latest on the server's thread, so no number of them costs the loop more.
class StatusSite {
 public:
  /// `look` is called now, and then on the loop. Throws `InputError` if it cannot listen.
  StatusSite(rpc::EventLoop& loop, const WebAddress& address,
             const std::function<FleetStatus()>& look);

  const HttpServer& server() const { return server_; }

 private:
  /// A text that is written at most once for each snapshot.
  struct Rendering {
    std::string (*render)(const FleetStatus&);
    std::shared_ptr<const FleetStatus> source;
    std::shared_ptr<const std::string> text;
  };

  std::optional<Resource> find(std::string_view path);
  std::shared_ptr<const std::string> latest(Rendering& rendering);

  rpc::Instant looked_at_ = rpc::Clock::now();
  std::mutex mutex_;
  std::shared_ptr<const FleetStatus> snapshot_;  ///< Under the mutex.
  Rendering json_;
  Rendering metrics_;
  HttpServer server_;
};

}  // namespace hone::web
