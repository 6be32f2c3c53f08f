import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;

/**
 * Serves Apache Iceberg's REST catalog on loopback and prints its URI. Then runs one command of its own REST client per
 * line of stdin, and prints one line for each.
 */
public class RestServer {
  public static void main(String[] arguments) throws Exception {
    String uri = startServer(arguments[0]);
    System.out.println(uri);
    RESTCatalog client = new RESTCatalog();
    client.setConf(new Configuration());
    client.initialize("client", Map.of("uri", uri, "io-impl", "org.apache.iceberg.hadoop.HadoopFileIO"));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      Table table = client.loadTable(TableIdentifier.parse(words[1]));
      if (words[0].equals("append")) appendRow(table, Long.parseLong(words[2]), words[3]);
      System.out.println(readIds(table));
    }
    System.exit(0);
  }

  private static String startServer(String directory) throws Exception {
    JdbcCatalog catalog = new JdbcCatalog();
    catalog.setConf(new Configuration());
    catalog.initialize("server", Map.of(
        "uri", "jdbc:sqlite:" + directory + "/catalog.db",
        "warehouse", "file://" + directory + "/tables",
        "clients", "1",
        "jdbc.schema-version", "V1",
        "jdbc.strict-mode", "true"));
    ServletContextHandler handler = new ServletContextHandler();
    handler.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(handler);
    ServerConnector connector = (ServerConnector) server.getConnectors()[0];
    // The separator of nested namespaces is percent-encoded in paths.
    connector.getConnectionFactory(HttpConnectionFactory.class).getHttpConfiguration().setUriCompliance(UriCompliance.LEGACY);
    server.start();
    return "http://127.0.0.1:" + connector.getLocalPort();
  }

  private static void appendRow(Table table, long id, String wkbHex) throws Exception {
    String location = table.locationProvider().newDataLocation(FileFormat.PARQUET.addExtension("java-" + UUID.randomUUID()));
    DataWriter<Record> writer = Parquet.writeData(table.io().newOutputFile(location))
        .forTable(table)
        .createWriterFunc(GenericParquetWriter::create)
        .build();
    try (writer) {
      writer.write(GenericRecord.create(table.schema()).copy("id", id, "geom", ByteBuffer.wrap(HexFormat.of().parseHex(wkbHex))));
    }
    table.newAppend().appendFile(writer.toDataFile()).commit();
  }

  private static List<Long> readIds(Table table) throws Exception {
    List<Long> ids = new ArrayList<>();
    try (var records = IcebergGenerics.read(table).select("id").build()) {
      for (Record record : records) ids.add(((Number) record.getField("id")).longValue());
    }
    ids.sort(null);
    return ids;
  }
}
