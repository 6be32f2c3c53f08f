import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.*;
import java.util.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.Geography;
import org.apache.spark.sql.types.Geometry;
import scala.jdk.javaapi.CollectionConverters;

/** Converts Iceberg's and Spark's values to the plain JSON form of every reader; see support/readers.ts. */
final class Values {
  static Object toPlain(Object value) {
    if (value == null || value instanceof Boolean) return value;
    if (value instanceof Record record) {
      var fields = new LinkedHashMap<String, Object>();
      for (int i = 0; i < record.size(); i++) fields.put(record.struct().fields().get(i).name(), toPlain(record.get(i)));
      return fields;
    }
    if (value instanceof Row row) {
      var fields = new LinkedHashMap<String, Object>();
      for (int i = 0; i < row.size(); i++) fields.put(row.schema().fields()[i].name(), toPlain(row.get(i)));
      return fields;
    }
    if (value instanceof scala.collection.Map<?, ?> map) return toPlain(CollectionConverters.asJava(map));
    if (value instanceof scala.collection.Seq<?> items) return toPlain(CollectionConverters.asJava(items));
    if (value instanceof Map<?, ?> map) {
      var pairs = map.entrySet().stream().map(pair -> Arrays.asList(toPlain(pair.getKey()), toPlain(pair.getValue())));
      return pairs.sorted(Comparator.comparing(pair -> pair.get(0).toString())).toList();
    }
    if (value instanceof List<?> items) return items.stream().map(Values::toPlain).toList();
    if (value instanceof Float || value instanceof Double) return ((Number) value).doubleValue();
    if (value instanceof BigDecimal decimal) return decimal.toPlainString();
    if (value instanceof ByteBuffer bytes) return toPlain(ByteBuffers.toByteArray(bytes));
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof Geometry geometry) return toPlain(geometry.getBytes());
    if (value instanceof Geography geography) return toPlain(geography.getBytes());
    if (value instanceof LocalDate date) return toPlain(date.toEpochDay());
    if (value instanceof LocalTime time) return toPlain(time.toNanoOfDay());
    if (value instanceof LocalDateTime time) return toPlain(time.toInstant(ZoneOffset.UTC));
    if (value instanceof OffsetDateTime time) return toPlain(time.toInstant());
    if (value instanceof Instant time) {
      var seconds = BigInteger.valueOf(time.getEpochSecond());
      return toPlain(seconds.multiply(BigInteger.TEN.pow(9)).add(BigInteger.valueOf(time.getNano())));
    }
    return value.toString();
  }

  /** Returns the plain `value` as a literal of an Iceberg expression: dates in days, times in microseconds. */
  static Object parseLiteral(String type, String value) {
    return switch (type.split("[(\\[]")[0]) {
      case "boolean" -> Boolean.valueOf(value);
      case "int", "date" -> Integer.valueOf(value);
      case "long" -> Long.valueOf(value);
      case "float" -> (float) Double.parseDouble(value);
      case "double" -> Double.valueOf(value);
      case "decimal" -> new BigDecimal(value);
      case "time", "timestamp", "timestamptz" -> new BigInteger(value).divide(BigInteger.valueOf(1000)).longValueExact();
      case "binary", "fixed" -> HexFormat.of().parseHex(value);
      default -> value;
    };
  }
}
