# A job of the management server runs a script. The host shows the job and its digest, and only the
# server's log shows who wrote that revision, and whether it was approved for this host.
platform: windows
stage: entry
sources: [sysmon, fleet]
gives: {operator: svc-fleet, person: <user1>}
values:
  job: J-<hex1|short>
  ran: <hex2>
  author: adm-<user1>
  approver: adm-<user2>
  malicious: {named: [{type: ip, value: <lan1>}, {type: user, value: <author>}]}
  benign: {named: [{type: user, value: <author>}]}
procedures:
  # The approval is another person's, or the author's own from a second session.
  - malicious: {origin: <lan1>, approved_by: <hex3|short>}
    benign: {origin: <jump_ip>, approved_by: <hex4|short>}
    history:
      - log: {source: fleet, after: -2400, fields: {event: login, account: <author>, session: <hex3|short>, address: <origin>, result: success}}
      - log: {source: fleet, after: -1500, fields: {event: job_saved, job: <job>, digest: <ran>, session: <hex3|short>, description: <change>}}
      - log: {source: fleet, after: -700, fields: {event: job_approved, job: <job>, digest: <ran>, hosts: <host>, session: <approved_by>}}
  # The job was approved for other hosts, and is sent here from a workstation.
  - malicious: {approved_for: 'WS-<number2> WS-<number3>', sender: <hex5|short>}
    benign: {approved_for: 'WS-<number2> <host>', sender: <hex3|short>}
    history:
      - log: {source: fleet, after: -5200, fields: {event: login, account: <author>, session: <hex3|short>, address: <jump_ip>, result: success}}
      - log: {source: fleet, after: -4700, fields: {event: job_saved, job: <job>, digest: <ran>, session: <hex3|short>, description: <change>}}
      - log: {source: fleet, after: -3100, fields: {event: job_approved, job: <job>, digest: <ran>, hosts: <approved_for>, session: <hex4|short>}}
      - log: {source: fleet, after: -900, fields: {event: login, account: <author>, session: <hex5|short>, address: <lan1>, result: success}}
      - log: {source: fleet, after: -200, fields: {event: job_queued, job: <job>, hosts: <host>, session: <sender>}}
  # The job is saved again after its approval. What matters is which revision ran.
  - malicious: {first: <hex6>, second: <ran>}
    benign: {first: <ran>, second: <hex6>}
    history:
      - log: {source: fleet, after: -6100, fields: {event: login, account: <author>, session: <hex3|short>, address: <jump_ip>, result: success}}
      - log: {source: fleet, after: -5600, fields: {event: job_saved, job: <job>, digest: <first>, session: <hex3|short>, description: <change>}}
      - log: {source: fleet, after: -3300, fields: {event: job_approved, job: <job>, digest: <first>, hosts: <host>, session: <hex4|short>}}
      - malicious: [{log: {source: fleet, after: -1250, fields: {event: login, account: <author>, session: <hex5|short>, address: <lan1>, result: success}}}]
        benign: [{log: {source: fleet, after: -1250, fields: {event: login, account: <author>, session: <hex5|short>, address: <jump_ip>, result: success}}}]
      - log: {source: fleet, after: -800, fields: {event: job_saved, job: <job>, digest: <second>, session: <hex5|short>, description: <change>}}
steps:
  - connect: {by: <fleet>, domain: <manager>, ip: <manager_ip>}
  - run: {image: C:\Program Files\Fleet Agent\fleetjob.exe, args: --job <job> --digest <ran>, parent: <fleet>, user: svc-fleet, company: Fleet Agent, elevated: true}
  - run: {image: <cmd>, args: /q /d, parent: C:\Program Files\Fleet Agent\fleetjob.exe}
records:
  - log: {source: fleet, after: -6500, fields: {event: login, account: <approver>, session: <hex4|short>, address: <jump_ip>, result: success}}
  - log: {source: fleet, after: -5000, fields: {event: login, account: adm-<user3>, session: <hex7|short>, address: <lan2>, result: success}}
  - log: {source: fleet, after: -4900, fields: {event: report_viewed, report: patch levels, session: <hex7|short>}}
  - log: {source: fleet, fields: {event: job_started, job: <job>, hosts: <host>}}
  - <history>
iocs: <named>
techniques: [T1072]
