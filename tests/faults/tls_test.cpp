// The remote tier through TLS, with certificates that the openssl program makes.
#include "fleet.h"
#include "helpers/text_cache.h"

namespace jitkeep::test {
namespace {

class Tls : public Fleet {
 protected:
  /// Makes NAME.pem and NAME.key. With no issuer, it is a CA.
  void certify(const std::string& name, const std::string& issuer = "",
               const std::string& hosts = "") const {
    std::vector<std::string> command{"openssl", "req", "-x509", "-noenc", "-subj", "/CN=" + name};
    command.insert(command.end(), {"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"});
    command.insert(command.end(), {"-out", pem(name), "-keyout", key(name)});
    if (!issuer.empty()) command.insert(command.end(), {"-CA", pem(issuer), "-CAkey", key(issuer)});
    if (!hosts.empty()) command.insert(command.end(), {"-addext", "subjectAltName=" + hosts});
    const Finished made = run(command);
    ASSERT_EQ(made.status, 0) << made.err;
  }

  void serve(const std::string& hosts, const char* asks_for_certificate = "no") {
    certify("ca");
    certify("server", "ca", hosts);
    redis.emplace(std::vector<std::string>{
        "--tls-cert-file", pem("server"), "--tls-key-file", key("server"), "--tls-ca-cert-file",
        pem("ca"), "--tls-auth-clients", asks_for_certificate, "--requirepass", "hunter2"});
  }

  std::string url(const std::string& host = "localhost") const {
    return fmt::format("rediss://:hunter2@{}:{}", host, redis->second_port());
  }
  Config trusting(const std::string& host = "localhost") const {
    return {.remote = url(host), .remote_ca = pem("ca")};
  }
  fs::path pem(const std::string& name) const { return folder / (name + ".pem"); }
  fs::path key(const std::string& name) const { return folder / (name + ".key"); }
};

TEST_F(Tls, SharesUnderACaOfOnesOwnByNameOrAddress) {
  serve("DNS:localhost,IP:127.0.0.1");
  EXPECT_EQ(call_once(host(trusting())).remote_writes, 1U);
  EXPECT_EQ(call_once(host(trusting("127.0.0.1"))).remote_hits, 1U);
  EXPECT_EQ(call_once(host({.remote = url(), .remote_ca = pem("server")})).remote_hits, 1U);

  const auto large = [] { return std::string(5'000'000, 'x') + "end"; };
  text_cache(Runtime(host(trusting())), "large").get_or_build(0, large);
  const Runtime other(host(trusting()));
  EXPECT_TRUE(*text_cache(other, "large").get_or_build(0, large) == large());
  EXPECT_EQ(other.stats().remote_hits, 1U);
}

TEST_F(Tls, SixteenColdHostsTrustWhatTheSystemDoesAndCompileEachKernelOnce) {
  serve("DNS:localhost");
  const auto variables = [&](int number) {
    Variables all = on_host(number, url());
    all["SSL_CERT_FILE"] = pem("ca");
    return all;
  };
  EXPECT_EQ(compiles_of_cold_crowd(variables), 20);
}

TEST_F(Tls, AWrongCertificateGetsNeitherThePasswordNorAnEntry) {
  serve("DNS:cache.example");
  certify("other");
  EXPECT_THAT(warning_with({.remote = url()}), HasSubstr("its certificate is not trusted"));
  EXPECT_THAT(warning_with({.remote = url(), .remote_ca = pem("other")}),
              HasSubstr("its certificate is not trusted"));
  EXPECT_THAT(warning_with(trusting()), HasSubstr("its certificate is not for localhost"));
  EXPECT_THAT(warning_with(trusting("127.0.0.1")), HasSubstr("is not for 127.0.0.1"));

  const auto address = remote::Address::parse(redis->url(":hunter2@"));
  remote::Connection plain(address, address.seeds[0], nullptr, std::chrono::minutes(1));
  EXPECT_THAT(plain.exchange_one({"INFO", "commandstats"}).text, HasSubstr("auth:calls=1,"));
  EXPECT_EQ(plain.exchange_one({"DBSIZE"}).number, 0);
}

TEST_F(Tls, ShowsItsOwnCertificateToAServerThatAsks) {
  serve("DNS:localhost", "yes");
  certify("client", "ca");
  EXPECT_THAT(warning_with(trusting()), HasSubstr("JITKEEP_REMOTE_CERT"));
  Config config = trusting();
  config.remote_certificate = pem("client");
  EXPECT_THAT(warning_with(config), HasSubstr("cannot read the certificate's key"));
  config.remote_key = key("client");
  EXPECT_EQ(call_once(host(config)).remote_writes, 1U);
}

TEST_F(Tls, ACertificateThatIsReplacedIsReadAgain) {
  serve("DNS:localhost", "yes");
  certify("client");
  RemoteTier::Options options = tier_options();
  options.client.address = remote::Address::parse(url());
  options.client.tls = {pem("ca"), pem("client"), key("client")};
  RemoteTier tier = tier_with(options);
  EXPECT_FALSE(shares(tier));
  certify("client", "ca");
  EXPECT_TRUE(eventually([&] { return shares(tier); }));
}

TEST_F(Tls, AMistakeIsNamed) {
  serve("DNS:localhost");
  EXPECT_THAT(warning_with({.remote = url(), .remote_ca = pem("absent")}),
              HasSubstr("absent.pem: No such file"));
  EXPECT_THAT(warning_with({.remote = url(), .remote_ca = key("ca")}),
              HasSubstr("cannot read certificates from"));
  EXPECT_THAT(warning_with({.remote = "redis://localhost:" + redis->second_port()}),
              HasSubstr("write rediss://"));
  EXPECT_THAT(warning_with({.remote = "rediss://localhost:" + redis->port(),
                            .remote_timeout = std::chrono::milliseconds(300),
                            .remote_ca = pem("ca")}),
              HasSubstr("write redis://"));
}

}  // namespace
}  // namespace jitkeep::test
