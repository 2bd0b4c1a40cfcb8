#include "cache/remote/signer.h"

#include <sodium.h>

#include "support/encoding/codec.h"

namespace jitkeep::remote {
namespace {

constexpr std::size_t kMacSize = crypto_auth_hmacsha256_BYTES;

const unsigned char* unsigned_bytes(ByteView bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

Bytes Signer::sign(ByteView name, ByteView content) const {
  return mac_of(name, content).append(content);
}

ByteView Signer::check(ByteView name, ByteView value) const {
  if (value.size() < kMacSize ||
      sodium_memcmp(value.data(), mac_of(name, value.substr(kMacSize)).data(), kMacSize) != 0) {
    fail(ErrorCode::corrupt_data,
         "its signature is wrong: it was altered, or written with another JITKEEP_REMOTE_SECRET");
  }
  return value.substr(kMacSize);
}

// These need no sodium_init, which would set up a source of random numbers in the host.
Bytes Signer::mac_of(ByteView name, ByteView content) const {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, unsigned_bytes(secret_), secret_.size());
  const Bytes prefix = encode(name);
  for (const ByteView part : {ByteView(prefix), content}) {
    crypto_auth_hmacsha256_update(&state, unsigned_bytes(part), part.size());
  }
  Bytes mac(kMacSize, '\0');
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(mac.data()));
  return mac;
}

}  // namespace jitkeep::remote
