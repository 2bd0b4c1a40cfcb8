#include "cache/remote/signer.h"

#include <openssl/evp.h>

#include <array>

#include "cache/remote/openssl.h"
#include "support/encoding/codec.h"

namespace jitkeep::remote {
namespace {

constexpr std::size_t kMacSize = 32;

const unsigned char* unsigned_bytes(ByteView bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

Bytes Signer::sign(ByteView name, ByteView content) const {
  return mac_of(name, content).append(content);
}

ByteView Signer::check(ByteView name, ByteView value) const {
  if (value.size() < kMacSize ||
      CRYPTO_memcmp(value.data(), mac_of(name, value.substr(kMacSize)).data(), kMacSize) != 0) {
    fail(ErrorCode::corrupt_data,
         "its signature is wrong: it was altered, or written with another JITKEEP_REMOTE_SECRET");
  }
  return value.substr(kMacSize);
}

Bytes Signer::mac_of(ByteView name, ByteView content) const {
  const OpenSslScope scope;
  const auto hmac = owned(EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
  const auto state = owned(EVP_MAC_CTX_new(hmac.get()), EVP_MAC_CTX_free);
  std::string digest = "SHA256";
  const std::array options{OSSL_PARAM_construct_utf8_string("digest", digest.data(), 0),
                           OSSL_PARAM_construct_end()};
  check_openssl(EVP_MAC_init(state.get(), unsigned_bytes(secret_), secret_.size(), options.data()));
  const Bytes prefix = encode(name);
  for (const ByteView part : {ByteView(prefix), content})
    check_openssl(EVP_MAC_update(state.get(), unsigned_bytes(part), part.size()));
  std::array<unsigned char, kMacSize> mac{};
  check_openssl(EVP_MAC_final(state.get(), mac.data(), nullptr, mac.size()));
  return {mac.begin(), mac.end()};
}

}  // namespace jitkeep::remote
