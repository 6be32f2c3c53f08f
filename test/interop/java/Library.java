import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.aws.glue.GlueCatalog;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.encryption.EncryptedOutputFile;
import org.apache.iceberg.expressions.*;
import org.apache.iceberg.formats.FormatModelRegistry;
import org.apache.iceberg.hadoop.HadoopCatalog;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.mapping.NameMappingParser;
import org.apache.iceberg.util.PartitionUtil;

/** Reads and commits with Iceberg's own library and its generic records. */
final class Library {
  private static final Configuration HADOOP = new Configuration();
  private static final Map<String, Catalog> CATALOGS = new HashMap<>();
  private static final String ENDPOINT = System.getenv("AWS_ENDPOINT_URL");
  private static final Map<String, String> EMULATOR =
      Map.of("glue.endpoint", ENDPOINT, "s3.endpoint", ENDPOINT, "s3.path-style-access", "true");

  static Object scan(JsonNode request) throws IOException {
    var metadata = request.get("metadata").asText();
    try (FileIO io = metadata.startsWith("s3://") ? new S3FileIO() : new HadoopFileIO(HADOOP)) {
      io.initialize(EMULATOR);
      var table = new BaseTable(new StaticTableOperations(metadata, io), metadata);
      Expression filter = Expressions.alwaysTrue();
      for (var condition : request.get("where")) filter = Expressions.and(filter, buildExpression(condition));
      var rows = new ArrayList<Object>();
      int files = 0;
      try (var tasks = table.newScan().filter(filter).planFiles()) {
        for (var task : tasks) {
          readTask(table, task, rows);
          files++;
        }
      }
      return Map.of("rows", rows, "files", files);
    }
  }

  /** Adds the rows of `task` to `rows`. IcebergGenerics is not used, since it ignores the name mapping. */
  private static void readTask(Table table, FileScanTask task, List<Object> rows) throws IOException {
    var deletes = new GenericDeleteFilter(table.io(), task, table.schema(), table.schema());
    var schema = deletes.requiredSchema();
    var reader = FormatModelRegistry.readBuilder(FileFormat.PARQUET, Record.class, table.io().newInputFile(task.file()))
        .project(schema)
        .idToConstant(PartitionUtil.constantsMap(task, IdentityPartitionConverters::convertConstant))
        .filter(task.residual());
    var mapping = table.properties().get(TableProperties.DEFAULT_NAME_MAPPING);
    if (mapping != null) reader = reader.withNameMapping(NameMappingParser.fromJson(mapping));
    var residual = new Evaluator(schema.asStruct(), task.residual());
    var internal = new InternalRecordWrapper(schema.asStruct());
    try (var records = deletes.filter(reader.build())) {
      for (var record : records) {
        if (!residual.eval(internal.wrap(record))) continue;
        var row = new LinkedHashMap<String, Object>();
        for (var column : table.schema().columns()) row.put(column.name(), Values.toPlain(record.getField(column.name())));
        rows.add(row);
      }
    }
  }

  private static Expression buildExpression(JsonNode condition) {
    var column = condition.get("column").asText();
    var op = condition.get("op").asText();
    if (op.equals("null")) return Expressions.isNull(column);
    var value = Values.parseLiteral(condition.get("type").asText(), condition.get("value").asText());
    var comparison = switch (op) {
      case "<=" -> Expressions.lessThanOrEqual(column, value);
      case ">=" -> Expressions.greaterThanOrEqual(column, value);
      default -> Expressions.equal(column, value);
    };
    return condition.path("orNull").asBoolean() ? Expressions.or(Expressions.isNull(column), comparison) : comparison;
  }

  /** Changes an unpartitioned table whose rows have a long `id`. An s3:// warehouse means the Glue catalog. */
  static Object commit(JsonNode request) throws IOException {
    var catalog = CATALOGS.computeIfAbsent(request.get("warehouse").asText(), Library::openCatalog);
    var name = TableIdentifier.parse(request.get("table").asText());
    var table = catalog.loadTable(name);
    switch (request.get("change").asText()) {
      case "append" -> append(table, request.get("id").asLong());
      case "equality-delete" -> deleteById(table, request.get("id").asLong());
      case "expire" -> table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
      case "purge" -> catalog.dropTable(name, true);
      default -> throw new IllegalArgumentException("No such change: " + request);
    }
    return null;
  }

  private static Catalog openCatalog(String warehouse) {
    if (!warehouse.startsWith("s3://")) return new HadoopCatalog(HADOOP, warehouse);
    var glue = new GlueCatalog();
    glue.initialize("glue", EMULATOR);
    return glue;
  }

  private static void append(Table table, long id) throws IOException {
    var writer = new GenericFileWriterFactory.Builder(table).build().newDataWriter(createOutputFile(table), table.spec(), null);
    try (writer) {
      writer.write(createRecord(table.schema(), id));
    }
    table.newAppend().appendFile(writer.toDataFile()).commit();
  }

  private static void deleteById(Table table, long id) throws IOException {
    var key = table.schema().select("id");
    int[] keyIds = {key.findField("id").fieldId()};
    var writers = new GenericFileWriterFactory.Builder(table).equalityFieldIds(keyIds).equalityDeleteRowSchema(key);
    var writer = writers.build().newEqualityDeleteWriter(createOutputFile(table), table.spec(), null);
    try (writer) {
      writer.write(createRecord(key, id));
    }
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
  }

  private static Record createRecord(Schema schema, long id) {
    return GenericRecord.create(schema).copy("id", id);
  }

  private static EncryptedOutputFile createOutputFile(Table table) {
    return OutputFileFactory.builderFor(table, 0, 0).format(FileFormat.PARQUET).build().newOutputFile();
  }
}
