// `Bus` as the maker of servers and clients whose types are known only at run time.
#include <latchbus/bus.hpp>

#include "service/inspection.hpp"

namespace latchbus {
namespace {

class RunTimeTypes {
 public:
  RunTimeTypes(const std::optional<Schema>& request, const std::optional<Schema>& reply)
      : request_(described(request)), reply_(described(reply)) {}

  [[nodiscard]] detail::ServiceTypes get() const noexcept { return {request_.get(), reply_.get()}; }

 private:
  static std::unique_ptr<detail::TypeInfo> described(const std::optional<Schema>& schema) {
    if (!schema) return nullptr;
    validate_schema(*schema);
    return std::make_unique<detail::TypeInfo>(*schema);
  }

  std::unique_ptr<detail::TypeInfo> request_;
  std::unique_ptr<detail::TypeInfo> reply_;
};

}  // namespace

Server<> Bus::server_as(std::string_view name, const std::optional<Schema>& request,
                        const std::optional<Schema>& reply, const ServerOptions& options) {
  return Server<>({attachment_, name, RunTimeTypes(request, reply).get(), options});
}

Client<> Bus::client_as(std::string_view name, const std::optional<Schema>& request,
                        const std::optional<Schema>& reply, const ClientOptions& options) {
  return Client<>({attachment_, name, RunTimeTypes(request, reply).get(), options});
}

std::vector<ServiceStats> Bus::services() const {
  return detail::measure_services(detail::usable(attachment_));
}

}  // namespace latchbus
