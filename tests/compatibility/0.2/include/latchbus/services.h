// Request and reply, for C. It is part of <latchbus/latchbus.h>, which has the conventions.
#ifndef LATCHBUS_SERVICES_H
#define LATCHBUS_SERVICES_H

#ifndef LATCHBUS_LATCHBUS_H
#error "include <latchbus/latchbus.h>, which includes this"
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct latchbus_server latchbus_server;
typedef struct latchbus_request latchbus_request;
typedef struct latchbus_client latchbus_client;
typedef struct latchbus_call latchbus_call;

// Serving -----------------------------------------------------------------------------------------

typedef struct latchbus_server_options {
  size_t struct_size;
  const latchbus_schema* request_schema;  ///< By default bytes of any size.
  const latchbus_schema* reply_schema;
  int64_t spin_ns;  ///< By default 20 µs. May be LATCHBUS_NONE or LATCHBUS_FOREVER.
} latchbus_server_options;

latchbus_status latchbus_server_open(latchbus_bus* bus, const char* name,
                                     const latchbus_server_options* options,
                                     latchbus_server** server);
void latchbus_server_close(latchbus_server* server);
/// These first clear `into`, and are empty if no call comes.
latchbus_status latchbus_server_try_next(latchbus_server* server, latchbus_request* into);
latchbus_status latchbus_server_next(latchbus_server* server, int64_t timeout_ns,
                                     latchbus_request* into);
void latchbus_server_interrupt(latchbus_server* server);
latchbus_status latchbus_server_fd(latchbus_server* server, int* fd);

/// A place for a request, used again and again as a value's is. NULL if there is no memory.
latchbus_request* latchbus_request_new(void);
/// These fail a call that has not been answered.
void latchbus_request_free(latchbus_request* request);
void latchbus_request_clear(latchbus_request* request);
/// What was asked. It is the request's own, and is good until the request is cleared.
const latchbus_value* latchbus_request_value(const latchbus_request* request);
/// Whether the caller has cancelled the call, given it up or died.
bool latchbus_request_cancelled(const latchbus_request* request);
latchbus_status latchbus_request_borrow(latchbus_request* request, size_t size,
                                        latchbus_loan* into);

// These are empty if the caller will not get what they were given.
latchbus_status latchbus_request_reply(latchbus_request* request, const void* data, size_t size);
latchbus_status latchbus_request_reply_loan(latchbus_request* request, latchbus_loan* loan);
/// The caller gets LATCHBUS_REJECTED, with this text as its last error.
latchbus_status latchbus_request_fail(latchbus_request* request, const char* text);
/// `schema` may be NULL, for bytes. Only then does it allocate nothing.
latchbus_status latchbus_request_progress(latchbus_request* request, const latchbus_schema* schema,
                                          const void* data, size_t size);

// Calling -----------------------------------------------------------------------------------------

typedef struct latchbus_client_options {
  size_t struct_size;
  const latchbus_schema* request_schema;
  const latchbus_schema* reply_schema;
  int64_t spin_ns;
  size_t max_calls;  ///< By default 256.
} latchbus_client_options;

latchbus_status latchbus_client_open(latchbus_bus* bus, const char* name,
                                     const latchbus_client_options* options,
                                     latchbus_client** client);
void latchbus_client_close(latchbus_client* client);
latchbus_status latchbus_client_server_count(const latchbus_client* client, size_t* count);
/// When it is readable, call `latchbus_client_clear_fd`, and then look at every call in flight.
latchbus_status latchbus_client_fd(latchbus_client* client, int* fd);
latchbus_status latchbus_client_clear_fd(latchbus_client* client);

/// Sends a call, and waits for its reply. After LATCHBUS_TIMEOUT the call has been given up.
latchbus_status latchbus_client_call(latchbus_client* client, const void* data, size_t size,
                                     int64_t timeout_ns, latchbus_value* into);
/// These first clear `into`, and never wait. The `try_` form allocates nothing when it fails.
latchbus_status latchbus_client_send(latchbus_client* client, const void* data, size_t size,
                                     latchbus_call* into);
latchbus_status latchbus_client_try_send(latchbus_client* client, const void* data, size_t size,
                                         latchbus_call* into);
latchbus_status latchbus_client_borrow(latchbus_client* client, size_t size, latchbus_loan* into);
/// If it fails, the loan keeps its memory.
latchbus_status latchbus_client_send_loan(latchbus_client* client, latchbus_loan* loan,
                                          latchbus_call* into);

/// A place for a call in flight. NULL if there is no memory.
latchbus_call* latchbus_call_new(void);
/// These give up a call that has not ended.
void latchbus_call_free(latchbus_call* pending);
void latchbus_call_clear(latchbus_call* pending);
/// Empty while the call is in flight.
latchbus_status latchbus_call_try_get(latchbus_call* pending, latchbus_value* into);
/// After LATCHBUS_TIMEOUT the call is still in flight.
latchbus_status latchbus_call_get(latchbus_call* pending, int64_t timeout_ns, latchbus_value* into);
/// Empty after the time-out, which may be 0, or once the call has ended and all have been taken.
latchbus_status latchbus_call_next_progress(latchbus_call* pending, int64_t timeout_ns,
                                            latchbus_value* into);
/// `withdrawn` says whether no server had taken it, so that none will.
latchbus_status latchbus_call_cancel(latchbus_call* pending, bool* withdrawn);

// Who serves and calls what -----------------------------------------------------------------------

typedef struct latchbus_server_stats {
  uint32_t process;  ///< The `id` of its `latchbus_process_stats`.
  int pid;
} latchbus_server_stats;

typedef struct latchbus_client_stats {
  uint32_t process;
  int pid;
  size_t waiting;
  size_t running;
  size_t max_calls;
  size_t payload_bytes;
} latchbus_client_stats;

typedef struct latchbus_service_stats {
  const char* name;
  const latchbus_schema* request_schema;  ///< NULL for bytes. With each field's details.
  const latchbus_schema* reply_schema;
  const latchbus_server_stats* const* servers;
  size_t server_count;
  const latchbus_client_stats* const* clients;
  size_t client_count;
} latchbus_service_stats;

typedef struct latchbus_service_list {
  const latchbus_service_stats* const* items;
  size_t count;
} latchbus_service_list;

/// A report, sorted by name.
latchbus_status latchbus_services(const latchbus_bus* bus, const latchbus_service_list** services);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // LATCHBUS_SERVICES_H
