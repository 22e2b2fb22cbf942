wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = os.getenv("BODY")

-- The last line: requests, failures, requests a second, and the median and 99th percentile in ms.
function done(summary, latency)
  local e = summary.errors
  print(string.format("%d %d %.0f %.2f %.2f", summary.requests, e.connect + e.read + e.write + e.status + e.timeout,
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
