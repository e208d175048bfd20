// Usage: java Churn.java. Does what makes a JVM take signals: compiled null checks, collections and children.
import java.util.*;
import java.util.stream.*;

public class Churn {
    static int length(String text) {
        try {
            return text.length();
        } catch (NullPointerException e) {
            return -1;
        }
    }

    static long work(int seed) {
        var texts = new ArrayList<String>();
        for (int i = 0; i < 300_000; ++i) texts.add(i > 200_000 && i % 1000 == seed ? null : "text " + i);
        return texts.stream().mapToLong(Churn::length).sum();
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 12).parallel().mapToLong(Churn::work).sum());
        for (int i = 0; i < 10; ++i) {
            var child = new ProcessBuilder("seq", "100000").start();
            System.out.println(Arrays.hashCode(child.getInputStream().readAllBytes()) + " " + child.waitFor());
        }
    }
}
