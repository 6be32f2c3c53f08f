import static org.apache.spark.sql.functions.lit;
import static org.apache.spark.sql.types.DataTypes.BinaryType;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.*;
import java.time.temporal.ChronoUnit;
import java.util.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.spark.sql.*;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.Geometry;

/** A local Spark with Sedona and Iceberg's runtime, which has readers and writers of its own. */
final class Spark {
  private static final List<String> EXTENSIONS = List.of(
      "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions", "org.apache.sedona.sql.SedonaSqlExtensions");
  private static final SparkSession SESSION = startSession();
  private static final Map<String, String> CATALOGS = new HashMap<>();

  private static SparkSession startSession() {
    var session = SparkSession.builder()
        .master("local[1]")
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", 1)
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.datetime.java8API.enabled", true)
        .config("spark.sql.extensions", String.join(",", EXTENSIONS))
        .config("spark.sql.geospatial.enabled", true)
        .config("spark.sql.catalog.default_iceberg", "org.apache.iceberg.spark.SparkCatalog")
        .config("spark.sql.catalog.default_iceberg.type", "hadoop")
        .config("spark.sql.catalog.default_iceberg.warehouse", System.getProperty("java.io.tmpdir"))
        .getOrCreate();
    // The function that the SQL for a native column asks its user to register.
    session.udf().register("geometry_to_wkb", (UDF1<Geometry, byte[]>) value -> value == null ? null : value.getBytes(), BinaryType);
    return session;
  }

  static Object scan(JsonNode request) {
    var rows = SESSION.read().format("iceberg").load(request.get("metadata").asText());
    for (var condition : request.get("where")) rows = rows.where(buildCondition(condition));
    return collectRows(rows);
  }

  private static Column buildCondition(JsonNode condition) {
    var column = functions.col("`" + condition.get("column").asText().replace("`", "``") + "`");
    var op = condition.get("op").asText();
    if (op.equals("null")) return column.isNull();
    var type = condition.get("type").asText();
    var value = Values.parseLiteral(type, condition.get("value").asText());
    var literal = lit(switch (type) {
      case "date" -> LocalDate.ofEpochDay((Integer) value);
      case "timestamptz" -> Instant.EPOCH.plus((Long) value, ChronoUnit.MICROS);
      case "timestamp" -> LocalDateTime.of(1970, 1, 1, 0, 0).plus((Long) value, ChronoUnit.MICROS);
      default -> value;
    });
    var comparison = op.equals("<=") ? column.leq(literal) : op.equals(">=") ? column.geq(literal) : column.equalTo(literal);
    return condition.path("orNull").asBoolean() ? column.isNull().or(comparison) : comparison;
  }

  /** Runs a statement with the warehouse directory as the current catalog. */
  static Object runSql(JsonNode request) {
    SESSION.catalog().setCurrentCatalog(CATALOGS.computeIfAbsent(request.get("warehouse").asText(), Spark::addCatalog));
    return collectRows(SESSION.sql(request.get("sql").asText()));
  }

  private static String addCatalog(String warehouse) {
    var name = "lake" + CATALOGS.size();
    var key = "spark.sql.catalog." + name;
    SESSION.conf().set(key, "org.apache.iceberg.spark.SparkCatalog");
    SESSION.conf().set(key + ".type", "hadoop");
    SESSION.conf().set(key + ".warehouse", warehouse);
    SESSION.conf().set(key + ".cache-enabled", false);
    return name;
  }

  private static Object collectRows(Dataset<Row> query) {
    var statistics = FileSystem.getGlobalStorageStatistics();
    statistics.reset();
    var rows = query.collectAsList().stream().map(Values::toPlain).toList();
    return Map.of("rows", rows, "bytes", statistics.get("file").getLong("bytesRead"));
  }
}
