#include "cache/remote/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cstdlib>

#include "cache/remote/openssl.h"
#include "support/fail.h"

namespace jitkeep::remote {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestSend = (256_KiB).value;  // At once, or all of it would be copied.

void trust_certificates(SSL_CTX* context, const fs::path& path) {
  std::error_code error;
  check_openssl(is_directory(path, error) ? SSL_CTX_load_verify_dir(context, path.c_str())
                                          : SSL_CTX_load_verify_file(context, path.c_str()),
                "read certificates from " + path.string());
}

void trust_the_system(SSL_CTX* context) {
#ifdef JITKEEP_PORTABLE
  // Our own copy of OpenSSL does not know where this system keeps them.
  const char* const file = secure_getenv("SSL_CERT_FILE");
  const char* const folders = secure_getenv("SSL_CERT_DIR");
  SSL_CTX_load_verify_dir(context, folders != nullptr ? folders : "/etc/ssl/certs");
  SSL_CTX_load_verify_file(context, file != nullptr ? file : "/etc/pki/tls/certs/ca-bundle.crt");
  ERR_clear_error();  // Most systems have only one of the two.
#else
  check_openssl(SSL_CTX_set_default_verify_paths(context));
#endif
}

auto new_context(const TlsFiles& files) {
  const OpenSslScope scope;
  auto owner = owned(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // So that an intermediate CA, or the server's own certificate, can be the one that is trusted.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  files.ca.empty() ? trust_the_system(context) : trust_certificates(context, files.ca);
  if (files.certificate.empty()) return owner;

  // By default it would ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  const fs::path& key = files.key.empty() ? files.certificate : files.key;
  check_openssl(SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()),
                "read a certificate from " + files.certificate.string());
  check_openssl(
      SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM),
      "read the certificate's key (JITKEEP_REMOTE_KEY), unencrypted, from " + key.string());
  return owner;
}

bool is_ip_address(const std::string& host) {
  return host.find(':') != std::string::npos ||
         host.find_first_not_of("0123456789.") == std::string::npos;
}

auto new_session(SSL_CTX* context, std::span<const std::string> hosts) {
  const OpenSslScope scope;
  auto session = owned(SSL_new(context), SSL_free);
  SSL_set_bio(session.get(), owned(BIO_new(BIO_s_mem()), BIO_vfree).release(),
              owned(BIO_new(BIO_s_mem()), BIO_vfree).release());
  // Proxies choose a certificate and a server by this name.
  if (const auto name = std::ranges::find_if_not(hosts, is_ip_address); name != hosts.end())
    SSL_set_tlsext_host_name(session.get(), name->c_str());
  return session;
}

Bytes take_output(const SSL* session) {
  Bytes output(BIO_ctrl_pending(SSL_get_wbio(session)), '\0');
  BIO_read(SSL_get_wbio(session), output.data(), static_cast<int>(output.size()));
  return output;
}

/// Throws unless the operation only lacks input.
void check_failure(const SSL* session, int status) {
  const int error = SSL_get_error(session, status);
  if (error == SSL_ERROR_WANT_READ) return;
  if (error == SSL_ERROR_ZERO_RETURN) fail(ErrorCode::system, "it closed the connection");
  if (const auto verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
    fail(ErrorCode::bad_config, "its certificate is not trusted: {} (JITKEEP_REMOTE_CA)",
         X509_verify_cert_error_string(verdict));
  }
  const std::string reason = openssl_error();
  const bool is_ours = reason.find("alert") != std::string::npos &&
                       (reason.find("certificate") != std::string::npos || reason.ends_with(" ca"));
  fail(ErrorCode::system, "TLS failed: {}{}", reason, is_ours ? " (JITKEEP_REMOTE_CERT)" : "");
}

}  // namespace

TlsContext::TlsContext(const TlsFiles& files) : context_(new_context(files)) {}

// The socket is used outside the scope, so that no fork waits for the network.
void TlsStream::complete(const auto& operation) {
  for (Bytes input;; input = socket_.receive()) {
    std::optional<OpenSslScope> scope(std::in_place);
    BIO_write(SSL_get_rbio(session_.get()), input.data(), static_cast<int>(input.size()));
    const int status = operation(session_.get());
    if (status != 1) check_failure(session_.get(), status);
    const Bytes output = take_output(session_.get());
    scope.reset();
    socket_.send(output);
    if (status == 1) return;
  }
}

TlsStream::TlsStream(const TlsContext& context, Socket& socket, std::span<const std::string> hosts)
    : socket_(socket), session_(new_session(context.context_.get(), hosts)) {
  complete(SSL_connect);
  check_host(hosts);
}

void TlsStream::check_host(std::span<const std::string> hosts) const {
  const OpenSslScope scope;
  X509* const certificate = SSL_get0_peer_certificate(session_.get());
  const auto is_named = [&](const std::string& host) {
    return (is_ip_address(host)
                ? X509_check_ip_asc(certificate, host.c_str(), 0)
                : X509_check_host(certificate, host.data(), host.size(),
                                  X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr)) == 1;
  };
  if (certificate == nullptr || std::ranges::none_of(hosts, is_named))
    fail(ErrorCode::bad_config, "its certificate is not for {}", hosts.front());
}

void TlsStream::send(ByteView bytes) {
  for (std::size_t sent = 0; !bytes.empty(); bytes.remove_prefix(sent)) {
    complete([&](SSL* session) {
      return SSL_write_ex(session, bytes.data(), std::min(bytes.size(), kLargestSend), &sent);
    });
  }
}

Bytes TlsStream::receive() {
  Bytes block(SSL3_RT_MAX_PLAIN_LENGTH, '\0');
  std::size_t size = 0;
  complete([&](SSL* session) { return SSL_read_ex(session, block.data(), block.size(), &size); });
  block.resize(size);
  return block;
}

}  // namespace jitkeep::remote
