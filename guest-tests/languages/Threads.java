// Sums on several threads, for long enough that the loop is compiled.
public class Threads extends Thread {
    private double sum;

    @Override
    public void run() {
        for (int i = 1; i < 2000000; i++)
            sum += Math.sqrt(i + sum) / i;
    }

    public static void main(String[] arguments) throws InterruptedException {
        Threads[] threads = new Threads[3];

        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Threads();
            threads[i].sum = i;
            threads[i].start();
        }
        for (Threads thread : threads) {
            thread.join();
            System.out.println("java ".concat(Double.toHexString(thread.sum)));
        }
    }
}
