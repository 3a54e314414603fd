package example;

import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.stub.MetadataUtils;
import java.io.File;
import java.io.IOException;
import java.util.Optional;

/** Opens the channel that the POSENC_ variables describe. */
final class Connection {
  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  static ManagedChannel open() throws IOException {
    String address = variable("POSENC_SERVER").orElse("127.0.0.1:50051");
    var channel = Grpc.newChannelBuilder(address, transportSecurity());
    variable("POSENC_TLS_SERVER_NAME").ifPresent(channel::overrideAuthority);

    var headers = new Metadata();
    variable("POSENC_TOKEN").ifPresent(token -> headers.put(AUTHORIZATION, "Bearer " + token));
    return channel.intercept(MetadataUtils.newAttachHeadersInterceptor(headers)).build();
  }

  private static ChannelCredentials transportSecurity() throws IOException {
    var ca = variable("POSENC_TLS_CA").map(File::new);
    var cert = variable("POSENC_TLS_CLIENT_CERT").map(File::new);
    var key = variable("POSENC_TLS_CLIENT_KEY").map(File::new);
    boolean hasIdentity = cert.isPresent() || key.isPresent();
    boolean implied =
        hasIdentity || ca.isPresent() || variable("POSENC_TLS_SERVER_NAME").isPresent();
    if (variable("POSENC_TLS").orElse("false").equals("false") && !implied) {
      return InsecureChannelCredentials.create();
    }
    var tls = TlsChannelCredentials.newBuilder();
    if (ca.isPresent()) {
      tls.trustManager(ca.get());
    }
    if (hasIdentity) {
      tls.keyManager(cert.orElseThrow(), key.orElseThrow());
    }
    return tls.build();
  }

  private static Optional<String> variable(String name) {
    return Optional.ofNullable(System.getenv(name)).filter(value -> !value.isEmpty());
  }
}
