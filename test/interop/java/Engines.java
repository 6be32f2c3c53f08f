import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;

/** Serves calls to Iceberg's Java library and Spark, with one JSON request and one reply per line. */
public final class Engines {
  public static void main(String[] args) throws IOException {
    var json = new ObjectMapper();
    var replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      var request = json.readTree(line);
      Map<String, Object> reply;
      try {
        reply = Collections.singletonMap("result", dispatchCall(request.get(0).asText(), request.get(1)));
      } catch (Throwable error) {
        reply = Map.of("error", describeError(error));
      }
      replies.println(json.writeValueAsString(reply));
    }
    System.exit(0);
  }

  private static Object dispatchCall(String name, JsonNode request) throws Exception {
    return switch (name) {
      case "scan_with_java" -> Library.scan(request);
      case "commit_with_java" -> Library.commit(request);
      case "scan_with_spark" -> Spark.scan(request);
      case "run_spark_sql" -> Spark.runSql(request);
      default -> throw new IllegalArgumentException("No call named " + name);
    };
  }

  private static String describeError(Throwable error) {
    if (error.getCause() != null) return describeError(error.getCause());
    return error + " at " + Arrays.stream(error.getStackTrace()).limit(2).toList();
  }
}
