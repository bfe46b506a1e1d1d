"""Times `fit_tree` against Weka's J48: python benchmarks/c45_speed.py

Needs a JDK and Weka. $WEKA_JAR and $WEKA_DATA name the jar and the folder of its ARFF files, and
default to those of Debian's `weka` package. Weka is timed inside a warm JVM, around
`buildClassifier` alone. The sides alternate, and their trees must be the same.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from jaxfd.classical.c45 import Tree, fit_tree

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
DATA = Path(os.environ.get("WEKA_DATA", "/usr/share/doc/weka/examples"))

Table = tuple[np.ndarray, np.ndarray, int]  # Features, labels and the number of classes.

# Reads tables from standard input. For each, prints the seconds that J48 took, and on a second line
# every node's feature, threshold and class counts, depth first. Weka 3.6 may place a threshold one
# training value higher than later versions do, so its thresholds are left out.
_DRIVER = """
import java.io.*;
import weka.classifiers.trees.J48;
import weka.classifiers.trees.j48.*;
import weka.core.*;

public class Driver {
  static Object field(Class<?> type, Object owner, String name) throws Exception {
    var field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }

  static void describe(Object tree, StringBuilder out) throws Exception {
    var model = (ClassifierSplitModel) field(ClassifierTree.class, tree, "m_localModel");
    boolean leaf = (Boolean) field(ClassifierTree.class, tree, "m_isLeaf");
    out.append(leaf ? -1 : ((C45Split) model).attIndex()).append(' ');
    Object threshold = leaf ? 0 : field(C45Split.class, model, "m_splitPoint");
    out.append(Version.VERSION.startsWith("3.6") ? Double.NaN : threshold).append(' ');
    for (int k = 0; k < model.distribution().numClasses(); k++)
      out.append(model.distribution().perClass(k)).append(' ');
    if (!leaf)
      for (Object son : (Object[]) field(ClassifierTree.class, tree, "m_sons")) describe(son, out);
  }

  public static void main(String[] arguments) throws Exception {
    var reader = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = reader.readLine()) != null; ) {
      String[] words = line.split("\\t");
      var data = new Instances(new BufferedReader(new FileReader(words[0])));
      data.setClassIndex(data.numAttributes() - 1);
      J48 model = null;
      int repeats = Integer.parseInt(words[3]);
      long start = System.nanoTime();
      for (int i = 0; i < repeats; i++) {
        model = new J48();
        model.setConfidenceFactor(Float.parseFloat(words[1]));
        model.setMinNumObj(Integer.parseInt(words[2]));
        model.buildClassifier(data);
      }
      System.out.println((System.nanoTime() - start) / 1e9 / repeats);
      var out = new StringBuilder();
      describe(field(J48.class, model, "m_root"), out);
      System.out.println(out);
    }
  }
}
"""


@contextmanager
def weka() -> Iterator[Callable[..., tuple[np.ndarray, float]]]:
    """Yields a function like `fit_tree` that returns J48's `depth_first` nodes and its seconds."""
    with tempfile.TemporaryDirectory() as folder:
        driver, arff = Path(folder, "Driver.java"), Path(folder, "table.arff")
        driver.write_text(_DRIVER)
        options = ["-Xss256m", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
        command = ["java", *options, "-cp", str(JAR), str(driver)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, bufsize=1, **pipes) as java:

            def fit(features, labels, classes, *, confidence=0.25, min_rows=2, repeats=1):
                lines = ["@relation table"]
                lines += [f"@attribute x{column} numeric" for column in range(features.shape[1])]
                lines += [f"@attribute class {{{','.join(map(str, range(classes)))}}}", "@data"]
                for row, label in zip(features.tolist(), labels.tolist(), strict=True):
                    lines.append(",".join(map(repr, [*row, label])))
                arff.write_text("\n".join(lines))
                print(arff, confidence, min_rows, repeats, sep="\t", file=java.stdin)
                seconds, nodes = float(java.stdout.readline()), java.stdout.readline().split()
                return np.array(nodes, float).reshape(-1, 2 + classes), seconds

            yield fit


def depth_first(tree: Tree) -> np.ndarray:
    """Returns each node's feature, threshold and class counts, [nodes, 2 + classes]."""
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        pending += [child for child in tree.children[node, ::-1] if child != node]
    return np.column_stack([tree.feature, tree.threshold, tree.counts])[order]


def assert_same(tree: Tree, weka_nodes: np.ndarray) -> None:
    nodes = depth_first(tree)
    if np.isnan(weka_nodes[0, 1]):
        nodes[:, 1] = np.nan
    np.testing.assert_array_equal(nodes, weka_nodes)


def weka_table(name: str) -> Table:
    """Reads one of Weka's ARFF files that has numeric features and the class last."""
    lines = [line.strip() for line in (DATA / f"{name}.arff").read_text().splitlines()]
    lines = [line for line in lines if line and not line.startswith("%")]
    start = [line.lower() for line in lines].index("@data")
    names = [name.strip(" '") for name in lines[start - 1].split("{")[1].strip("} ").split(",")]
    rows = [line.split(",") for line in lines[start + 1 :]]
    labels = [names.index(row[-1].strip(" '")) for row in rows]
    return np.array([row[:-1] for row in rows], float), np.array(labels), len(names)


def clouds(rows: int, columns: int, classes: int, apart: float, mislabelled: float = 0) -> Table:
    """Returns normal clouds of float32 values, whose centres have the deviation `apart`."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    features = apart * rng.normal(size=(classes, columns))[labels]
    features += rng.normal(size=(rows, columns))
    labels = np.where(rng.random(rows) < mislabelled, rng.integers(classes, size=rows), labels)
    return features.astype(np.float32).astype(float), labels, classes


def main() -> None:
    tables = {name: weka_table(name) for name in ("iris", "glass", "diabetes", "ionosphere")}
    features, *rest = clouds(3_500, 100, 10, 1)
    tables |= {
        "few columns": clouds(3_500, 12, 10, 2),
        "counts, many ties": (np.round(3 * features), *rest),
        "usual, clean": clouds(3_500, 150, 10, 2),
        "usual, overlapping": clouds(3_500, 150, 10, 0.5),
        "large, noisy": clouds(30_000, 20, 10, 0.7, mislabelled=0.2),
    }
    print(
        f"{'table':20}{'shape':>14}{'leaves':>8}{'jaxfd, ms':>11}{'Weka, ms':>11}{'speed-up':>10}"
    )
    with weka() as j48:
        for name, table in tables.items():
            repeats = max(1, 300_000 // table[0].size)
            j48(*table, repeats=5 * repeats if repeats > 1 else 1)  # Lets the JVM compile.
            ours, theirs = [], []
            for _ in range(3):
                expected, seconds = j48(*table, repeats=repeats)
                theirs.append(1e3 * seconds)
                start = time.perf_counter()
                trees = [fit_tree(*table) for _ in range(repeats)]
                ours.append(1e3 * (time.perf_counter() - start) / repeats)
                assert_same(trees[0], expected)
            our, their = statistics.median(ours), statistics.median(theirs)
            shape, leaves = "{:,} x {}".format(*table[0].shape), (len(expected) + 1) // 2
            print(f"{name:20}{shape:>14}{leaves:8,}{our:11.2f}{their:11.2f}{their / our:9.2f}x")


if __name__ == "__main__":
    main()
