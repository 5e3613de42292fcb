// Indexes a file of tab-separated rows with Lucene and Kuromoji, for eval/speed_indexing.py.
//
//     java LuceneIndexer ROWS FOLDER THREADS LINES_TO_SKIP ID_COLUMN TEXT_COLUMN...
//
// Every column is stored, and the text columns are analysed, as they are by `ltr index`.

import java.io.BufferedReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.lucene.analysis.ja.JapaneseAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.StoredField;
import org.apache.lucene.document.StringField;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.store.FSDirectory;

public class LuceneIndexer {
    public static void main(String[] arguments) throws Exception {
        int threads = Integer.parseInt(arguments[2]);
        int idColumn = Integer.parseInt(arguments[4]);
        List<Integer> textColumns = Arrays.stream(arguments).skip(5).map(Integer::valueOf).toList();
        IndexWriterConfig config = new IndexWriterConfig(new JapaneseAnalyzer());
        config.setRAMBufferSizeMB(256);
        try (BufferedReader rows = Files.newBufferedReader(Path.of(arguments[0]));
                IndexWriter writer = new IndexWriter(FSDirectory.open(Path.of(arguments[1])), config)) {
            for (int line = 0; line < Integer.parseInt(arguments[3]); line++) {
                rows.readLine();
            }
            Callable<Void> indexRows = () -> {
                for (String row; (row = rows.readLine()) != null; ) {
                    writer.addDocument(document(row.split("\t", -1), idColumn, textColumns));
                }
                return null;
            };
            ExecutorService pool = Executors.newFixedThreadPool(threads);
            List<Future<Void>> results = pool.invokeAll(Collections.nCopies(threads, indexRows));
            pool.shutdown();
            for (Future<Void> result : results) {
                result.get();
            }
            System.out.println(writer.getDocStats().numDocs);
        }
    }

    private static Document document(String[] cells, int idColumn, List<Integer> textColumns) {
        Document document = new Document();
        for (int column = 0; column < cells.length; column++) {
            String name = "column" + column;
            if (column == idColumn) {
                document.add(new StringField(name, cells[column], Field.Store.YES));
            } else if (textColumns.contains(column)) {
                document.add(new TextField(name, cells[column], Field.Store.YES));
            } else {
                document.add(new StoredField(name, cells[column]));
            }
        }
        return document;
    }
}
