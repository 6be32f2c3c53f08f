import static org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName.*;

import java.nio.file.Path;
import org.apache.parquet.example.data.simple.SimpleGroup;
import org.apache.parquet.hadoop.example.ExampleParquetWriter;
import org.apache.parquet.io.LocalOutputFile;
import org.apache.parquet.schema.*;

/** Writes `<index>.parquet` to the directory in the first argument, for each later one: comma-separated numbers. */
public final class WriteFloats {
  public static void main(String[] args) throws Exception {
    var order = ColumnOrder.ieee754TotalOrder();
    var schema = Types.buildMessage()
        .required(BINARY).as(LogicalTypeAnnotation.stringType()).named("geometry")
        .required(DOUBLE).columnOrder(order).named("wide")
        .required(FLOAT).columnOrder(order).named("narrow")
        .named("floats");
    for (int index = 1; index < args.length; index++) {
      var file = new LocalOutputFile(Path.of(args[0], index + ".parquet"));
      var builder = ExampleParquetWriter.builder(file).withType(schema);
      try (var writer = builder.withPageRowCountLimit(2).withMinRowCountForPageSizeCheck(1).build()) {
        for (var text : args[index].split(",")) {
          var row = new SimpleGroup(schema).append("geometry", "POINT (1 2)");
          writer.write(row.append("wide", Double.parseDouble(text)).append("narrow", Float.parseFloat(text)));
        }
      }
    }
  }
}
