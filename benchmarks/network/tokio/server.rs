//! The server of server.h, on tokio, which leaves computation to rayon.
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n";

fn fib(n: usize) -> usize {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

async fn converse(mut stream: TcpStream, echoes: bool) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = vec![0; if echoes { 65536 } else { 1024 }];
    loop {
        let size = stream.read(&mut buffer).await?;
        if size == 0 {
            return Ok(());
        }
        if !echoes && buffer.starts_with(b"GET /fib") {
            let (sender, result) = tokio::sync::oneshot::channel();
            rayon::spawn(move || sender.send(fib(34)).unwrap());
            if result.await != Ok(5702887) {
                std::process::exit(3);
            }
        }
        stream.write_all(if echoes { &buffer[..size] } else { REPLY }).await?;
    }
}

async fn serve(echoes: bool) -> std::io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    println!("{}", listener.local_addr()?.port());
    loop {
        tokio::spawn(converse(listener.accept().await?.0, echoes));
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let workers: usize = arguments[2].parse().unwrap();
    rayon::ThreadPoolBuilder::new().num_threads(workers).build_global().unwrap();
    let mut builder = match workers {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.worker_threads(workers).enable_io().build().unwrap();
    runtime.block_on(runtime.spawn(serve(arguments[1] == "echo"))).unwrap().unwrap();
}
