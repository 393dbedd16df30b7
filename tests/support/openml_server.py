"""A stand-in for OpenML on loopback. As a script it serves a folder of tasks, and prints its address."""

import csv
import gzip
import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.sax.saxutils import escape

import arff
import numpy as np

_API = "/api/v1/xml"


def tags(*pairs, **fields):
    return "".join(f"<oml:{name}>{value}</oml:{name}>" for name, value in (*pairs, *fields.items()))


def document(root, body):
    return f'<oml:{root} xmlns:oml="http://openml.org/openml">{body}</oml:{root}>'.encode()


def counters(target, rows=60):
    """A table with a row counter that OpenML does not mark."""
    lines = "".join(f"{row},{row % 7},{row % 2}\n" for row in range(rows))
    return f"@relation t\n@attribute id numeric\n@attribute x numeric\n@attribute y {target}\n@data\n{lines}".encode()


def splits(folds):
    head = "@relation s\n@attribute type {TRAIN,TEST}\n"
    head += "".join(f"@attribute {name} numeric\n" for name in ("rowid", "repeat", "fold"))
    cells = np.ndindex(folds.shape[1], folds.max() + 1, len(folds))
    lines = (f"{'TEST' if folds[row, draw] == fold else 'TRAIN'},{row},{draw},{fold}\n" for draw, fold, row in cells)
    return f"{head}@data\n{''.join(lines)}".encode()


class OpenMLServer(ThreadingHTTPServer):
    """Serves `pages`: a path to its body, to a status and a body, or to a function that gives either."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.pages, self.requests = {}, []
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = self.root + _API
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def add_dataset(self, number, name, text, target, **marks):
        """`marks` are further fields of its description, such as `ignore_attribute`."""
        url, checksum = f"{self.root}/{number}.arff", hashlib.md5(text).hexdigest()
        fields = {"id": number, "name": escape(name), "version": 1, "format": "ARFF", "url": url}
        fields |= {"default_target_attribute": escape(target), "md5_checksum": checksum, **marks}
        table = arff.loads(text.decode(), return_type=arff.DENSE_GEN)
        features = [
            tags(index=place, name=escape(column), data_type="nominal" if isinstance(kind, list) else kind.lower())
            .replace(">real<", ">numeric<")
            .replace(">integer<", ">numeric<")
            + tags(*(("nominal_value", escape(value)) for value in (kind if isinstance(kind, list) else ())))
            for place, (column, kind) in enumerate(table["attributes"])
        ]

        def qualities():
            rows = tags(name="NumberOfInstances", value=sum(1 for _ in arff.loads(text.decode())["data"]))
            return document("data_qualities", tags(("quality", rows), ("quality", tags(name="Other", value=0))))

        self.pages |= {
            f"/{number}.arff": text,
            f"{_API}/data/{number}": document("data_set_description", tags(**fields)),
            f"{_API}/data/features/{number}": document("data_features", tags(*(("feature", one) for one in features))),
            f"{_API}/data/qualities/{number}": qualities,
        }

    def add_task(self, number, dataset, target, splits, kind=1):
        """`kind` is 1 for classification, 2 for regression and 3 for a learning curve."""
        parameters = '<oml:parameter name="number_repeats"/><oml:parameter name="number_folds"/>'
        procedure = tags(id=1, type="crossvalidation", data_splits_url=f"{self.root}/splits/{number}") + parameters
        inputs = {
            "source_data": tags(data_set=tags(data_set_id=dataset, target_feature=escape(target))),
            "estimation_procedure": tags(estimation_procedure=procedure),
        }
        name = ("Supervised Classification", "Supervised Regression", "Learning Curve")[kind - 1]
        body = tags(task_id=number, task_type_id=kind, task_type=name)
        body += "".join(f'<oml:input name="{key}">{value}</oml:input>' for key, value in inputs.items())
        self.pages |= {f"{_API}/task/{number}": document("task", body), f"/splits/{number}": splits}

    def add_suite(self, number, tasks):
        body = tags(id=number, main_entity_type="task", name="s", description="s", status="active")
        body += tags(creation_date="2020-01-01", creator=1, tasks=tags(*(("task_id", task) for task in tasks)))
        self.pages[f"{_API}/study/{number}"] = document("study", body)

    def add_folder(self, folder, only=None):
        """Adds the tasks in a folder with `tasks.csv`, `datasets/ID/dataset.arff` and `tasks/ID/datasplits.arff.gz`."""
        suites = {271: [], 269: [], 457: []}
        for row in csv.DictReader((folder / "tasks.csv").read_text().splitlines()):
            dataset, task, numbers = row["dataset_id"], row["task_id"], row["type"] == "regression"
            if only and int(task) not in only:
                continue
            text = (folder / "datasets" / dataset / "dataset.arff").read_bytes()
            self.add_dataset(dataset, row["name"], text, row["target"])
            splits = folder / "tasks" / task / "datasplits.arff.gz"
            self.add_task(task, dataset, row["target"], lambda at=splits: gzip.decompress(at.read_bytes()), 1 + numbers)
            suites[457 if row["suite"] == "tabarena" else 269 if numbers else 271].append(task)
        for number, tasks in suites.items():
            self.add_suite(number, tasks)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path, (412, document("error", tags(code=151, message="Unknown number"))))
        page = page() if callable(page) else page
        status, body = (200, page) if isinstance(page, bytes) else page
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    server = OpenMLServer(*map(int, sys.argv[2:]))
    server.add_folder(Path(sys.argv[1]))
    print(server.url, flush=True)
    threading.Event().wait()
