//! A stand-in for a CLI: this test program, run again by `scripts/standin`. It plays the script in
//! `$STANDIN_SCRIPTS/PROMPT.json`, and notes how it was started in `PROMPT.started`.
//!
//! A step is `{"print": JSON or text}`, `{"raw": text with no line end}`, `{"stderr": text, "times": N}`,
//! `{"exit": N}`, `{"sh": command}`, `{"await": file}`, or `{"call": command}`, which asks for
//! permission to run that. With `acp` among its arguments it speaks ACP, `{"say": text}` is a reply,
//! and `{"request": method}` sends `{"params"}` and waits for the answer, which is kept in
//! `PROMPT.answers`.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    os::fd::FromRawFd,
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use uuid::Uuid;

#[test]
#[ignore = "not a test: the entry point of the stand-in"]
fn entry() {
    let Some(scripts) = env::var_os("STANDIN_SCRIPTS") else { return };
    // SAFETY: the script that starts us opens this descriptor, and nothing else here uses it.
    #[expect(unsafe_code, reason = "std has no safe way to take an inherited descriptor")]
    let stdout = unsafe { File::from_raw_fd(3) };
    let words = Vec::from_iter(env::args().skip_while(|word| word != "--").skip(1));
    let standin = StandIn { scripts: scripts.into(), words, stdout };

    let has = |word: &str| standin.words.iter().any(|it| it == word);
    if standin.words == ["--version"] || standin.words == ["--help"] || has("app-server") {
        standin.emit(&json!("stand-in 1.2.3"));
    } else if has("acp") || has("--acp") {
        Acp { standin: &standin, session: new_id() }.serve();
    } else {
        standin.run_as_claude_code();
    }
}

struct StandIn {
    scripts: PathBuf,
    words: Vec<String>,
    stdout: File,
}

impl StandIn {
    fn write(&self, text: &str) {
        (&self.stdout).write_all(text.as_bytes()).unwrap();
    }

    fn emit(&self, line: &Value) {
        self.write(&(line.as_str().map_or_else(|| line.to_string(), Into::into) + "\n"));
    }

    /// A file of the script that `prompt` names.
    fn file(&self, prompt: &str, extension: &str) -> PathBuf {
        self.scripts.join(format!("{}.{extension}", prompt.split_whitespace().next().unwrap()))
    }

    fn steps(&self, prompt: &str, heard: &[Value]) -> Vec<Value> {
        let read = |file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap();
        let settings = env::var_os("CURSOR_CONFIG_DIR")
            .map(|folder| read(Path::new(&folder).join("cli-config.json")));
        let started = json!({
            "words": self.words,
            "message": prompt,
            "folder": env::current_dir().unwrap(),
            "variables": Value::from_iter(env::vars()),
            "heard": heard,
            "settings": settings,
        });
        fs::write(self.file(prompt, "started"), started.to_string()).unwrap();
        serde_json::from_value(read(self.file(prompt, "json"))).unwrap()
    }

    fn play(&self, step: &Value) {
        if let Some(line) = step.get("print") {
            self.emit(line);
        } else if let Some(text) = step["raw"].as_str() {
            self.write(text);
        } else if let Some(text) = step["stderr"].as_str() {
            (0..step["times"].as_u64().unwrap_or(1)).for_each(|_| eprintln!("{text}"));
        } else if let Some(line) = step["sh"].as_str() {
            assert!(
                shell(line).stdout(self.stdout.try_clone().unwrap()).status().unwrap().success()
            );
        } else if let Some(file) = step["await"].as_str() {
            while !self.scripts.join(file).exists() {
                thread::sleep(Duration::from_millis(20));
            }
        } else if let Some(status) = step["exit"].as_i64() {
            process::exit(status.try_into().unwrap());
        }
    }

    fn run_as_claude_code(&self) {
        let input = io::read_to_string(io::stdin()).unwrap();
        let prompt = if input.is_empty() { self.words.last().unwrap() } else { &input };
        for step in self.steps(prompt, &[]) {
            match step.get("call") {
                Some(command) => self.call_through_hook(command),
                None => self.play(&step),
            }
        }
    }

    fn call_through_hook(&self, command: &Value) {
        let (id, input) = (new_id(), json!({"command": command}));
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": input});
        self.emit(&json!({"type": "assistant", "message": {"content": [call]}}));

        let settings = self.words.iter().skip_while(|word| *word != "--settings").nth(1).unwrap();
        let settings: Value = serde_json::from_str(settings).unwrap();
        let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
        let mut hook = shell(hook);
        hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut hook = hook.spawn().unwrap();
        let payload = json!({"tool_name": "Bash", "tool_input": input, "tool_use_id": id});
        hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
        let said = hook.wait_with_output().unwrap();
        assert!(said.status.success(), "{said:?}");

        let verdict = &serde_json::from_slice::<Value>(&said.stdout).unwrap()["hookSpecificOutput"];
        let result = json!({
            "type": "tool_result",
            "tool_use_id": id,
            "content": verdict["permissionDecisionReason"].as_str().unwrap(),
            "is_error": verdict["permissionDecision"].as_str().unwrap() != "allow",
        });
        self.emit(&json!({"type": "user", "message": {"content": [result]}}));
    }
}

struct Acp<'a> {
    standin: &'a StandIn,
    session: Value,
}

impl Acp<'_> {
    fn serve(mut self) {
        let mut heard = Vec::new();
        while let Some(request) = receive() {
            let (method, given) = (request["method"].as_str().unwrap(), &request["params"]);
            heard.push(json!([method, given["modelId"]]));
            let result = match method {
                "initialize" => {
                    json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}})
                }
                "session/new" => json!({"sessionId": self.session}),
                "session/load" => {
                    self.session = given["sessionId"].clone();
                    self.say(&json!("Replayed"));
                    json!({})
                }
                "session/prompt" => {
                    self.take_turn(given["prompt"][0]["text"].as_str().unwrap(), &heard);
                    json!({"stopReason": "end_turn"})
                }
                _ => json!({}),
            };
            if let Some(id) = request.get("id") {
                self.send(json!({"id": id, "result": result}));
            }
        }
    }

    fn take_turn(&self, prompt: &str, heard: &[Value]) {
        for step in self.standin.steps(prompt, heard) {
            if let Some(text) = step.get("say") {
                self.say(text);
            } else if let Some(method) = step.get("request") {
                self.send(json!({"id": 0, "method": method, "params": step["params"]}));
                let answers = self.standin.file(prompt, "answers");
                let mut answers = File::options().append(true).create(true).open(answers).unwrap();
                answers.write_all(format!("{}\n", receive().unwrap()).as_bytes()).unwrap();
            } else if let Some(command) = step.get("call") {
                self.ask(command);
            } else {
                self.standin.play(&step);
            }
        }
    }

    fn ask(&self, command: &Value) {
        let (id, input) = (new_id(), json!({"command": command}));
        let call =
            json!({"toolCallId": id, "title": "Run it", "kind": "execute", "rawInput": input});
        self.update("tool_call", call.clone());
        let options = ["allow_always", "reject_once", "allow_once"]
            .map(|it| json!({"optionId": it, "name": it, "kind": it}));
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        self.send(json!({"id": 0, "method": "session/request_permission", "params": params}));
        let answer = std::iter::from_fn(receive).find(|it| it.get("result").is_some()).unwrap();
        let is_allowed = answer["result"]["outcome"]["optionId"] == "allow_once";
        let status = if is_allowed { "completed" } else { "failed" };
        self.update("tool_call_update", json!({"toolCallId": id, "status": status}));
    }

    fn say(&self, text: &Value) {
        self.update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}));
    }

    fn update(&self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": self.session, "update": update});
        self.send(json!({"method": "session/update", "params": params}));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.standin.emit(&message);
    }
}

fn receive() -> Option<Value> {
    io::stdin().lines().next().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

fn shell(line: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]);
    shell
}

fn new_id() -> Value {
    Uuid::new_v4().to_string().into()
}
