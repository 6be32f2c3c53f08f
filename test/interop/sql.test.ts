// The SQL that `sql` prints, run in each engine. One test file holds the suites, so that they share one Spark and Trino.
import './sql/window.js'
import './sql/invalid-values.js'
import './sql/view.js'
import './sql/where.js'
